"""Settings for allowing, reviewing or blocking each record."""

from typing import Annotated, Literal

from msgspec import Meta, field

from streamens.config.section import Section

Cost = Annotated[float, Meta(gt=0, le=1e12)]


class DecisionSettings(Section, frozen=True):
    """With this table each record gets an `action`. The model blocks only if given a cost or a limit."""

    false_block_cost: Annotated[
        Cost | str | None,
        Meta(description="What blocking a genuine record costs: a number, or a formula like `amount / 5`."),
    ] = None
    fraud_cost: Annotated[
        Cost | str | None,
        Meta(description="What allowing a positive record costs, likewise. By default it is the amount."),
    ] = None
    review_cost: Annotated[
        Cost | None, Meta(description="What a review costs. A record is reviewed only if that is cheaper.")
    ] = None
    max_false_blocks: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        Meta(description="The share of all records that the model may expect to block wrongly."),
    ] = None
    let_through: Annotated[
        float, Meta(ge=0, le=0.5, description="The share of the model's blocks to allow, to learn from them.")
    ] = 0.0
    enforced: Annotated[
        bool, Meta(description="Whether blocks are carried out. Turn it off for a trial in the shadows.")
    ] = True
    block_lists: Annotated[
        dict[str, str], Meta(description="By field: a file of values to block, one to a line.")
    ] = field(default_factory=dict)
    allow_lists: Annotated[
        dict[str, str], Meta(description="By field: a file of values to allow, one to a line.")
    ] = field(default_factory=dict)
    rules: Annotated[
        str | None, Meta(description="A TOML file with a table for each rule, of its `when` and `action`.")
    ] = None

    def __post_init__(self) -> None:
        if self.let_through and not self.model_blocks:
            raise ValueError(
                "let_through is about the model's blocks: set false_block_cost or max_false_blocks"
            )

    @property
    def files(self) -> list[str]:
        return [*self.block_lists.values(), *self.allow_lists.values(), *filter(None, [self.rules])]

    @property
    def model_blocks(self) -> bool:
        return self.false_block_cost is not None or self.max_false_blocks is not None


class ActionRule(Section, frozen=True):
    """A table in the file `decisions.rules`."""

    when: str
    action: Literal["allow", "review", "block"]
