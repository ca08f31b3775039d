"""`streamens incidents`."""

from typing import Annotated

import msgspec
import typer

from streamens.cli.settings import JsonFlag
from streamens.cli.terminal import print_json, printable
from streamens.config.access import Access, base_url_fault
from streamens.errors import ConfigError, InputError

WAIT_SECONDS = 90  # longer than `watch` takes to say that it is busy


def incidents(
    url: Annotated[str, typer.Argument(metavar="URL", help="The page of `watch`.")] = "http://localhost:9464",
    not_a_problem: Annotated[
        str | None, typer.Option(metavar="ID", help="Close it, and do not page for the like of it again.")
    ] = None,
    accept_as_normal: Annotated[
        str | None, typer.Option(metavar="ID", help="Close it, and take its series' new levels as normal.")
    ] = None,
    token_file: Annotated[
        str | None, typer.Option(metavar="FILE", help="The file that holds the token.")
    ] = None,
    token_env: Annotated[str | None, typer.Option(metavar="NAME", help="The variable that holds it.")] = None,
    json: JsonFlag = False,
) -> None:
    """List the incidents of a running `watch`, or give a verdict on one."""
    from urllib.parse import quote

    from streamens.run.http import Client, NoAnswerError

    if fault := base_url_fault(url):
        raise ConfigError(f"the URL {fault}")
    if token_file and token_env:
        raise ConfigError("give --token-file or --token-env, not both")
    client = Client(Access(token_file=token_file, token_env=token_env), "prometheus.listen", WAIT_SECONDS)

    def ask(method: str, path: str) -> bytes:
        try:
            reply = client.request(method, f"{url.rstrip('/')}/{path}", None, {}, most=None)
        except NoAnswerError as error:
            raise InputError(f"{url}: {error}") from None
        if reply.status not in (200, 303):
            raise InputError(f"{url}: {reply.cause}: {reply.body.decode(errors='replace').strip()[:200]}")
        return reply.body

    for verdict, id_ in {"not-a-problem": not_a_problem, "accept-as-normal": accept_as_normal}.items():
        if id_ is not None:
            ask("POST", f"incidents/{quote(id_, safe='')}/{verdict}")
    try:
        listed = msgspec.json.decode(ask("GET", "incidents.json"))
    except msgspec.DecodeError:
        raise InputError(f"{url} is not the page of `streamens watch`") from None
    if judged := {not_a_problem, accept_as_normal} - {None}:
        listed = [event for event in listed if event["id"] in judged]
    if json:
        print_json(listed)
        return
    for event in sorted(listed, key=lambda event: event["event"] == "closed"):
        state = event["verdict"] or ("open" if event["event"] != "closed" else event["resolution"])
        print(
            printable(
                f"{event['id']}  {event['start']}  {event['severity']:8}  {state:16}  {event['summary']}"
            )
        )
    if not listed:
        print("No incidents.")
