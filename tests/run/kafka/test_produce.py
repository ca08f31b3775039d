"""`produce` repeats no row when it is run again."""

from collections import Counter

from tests.broker.site import eventually
from tests.cli.running import run


def rows(count):
    """Pairs of them are alike."""
    return "card,n\n" + "".join(f"c{n // 2 % 7},{n // 2}\n" for n in range(count))


def numbers(site, topic=None):
    return Counter(int(each.json["n"]) for each in site.read(topic or site.input))


def test_a_run_that_was_killed_goes_on_where_it_was(either, tmp_path):
    either.create(partitions=3)
    (source := tmp_path / "rows.csv").write_text(rows(2000))
    command = "produce", source, "-c", either.write_config(key="card")
    for _ in range(2):
        before, producer = numbers(either).total(), either.spawn(*command, "--rate", 50)
        eventually(lambda: numbers(either).total() > before)  # noqa: B023
        producer.kill()
        producer.wait()
        either.send([{"n": -1}])  # from another producer
    assert "an unfinished run had sent" in run(*command).err
    assert numbers(either) == dict.fromkeys(range(-1, 1000), 2)
    for partition in range(3):
        own = [int(each.json["n"]) for each in either.read(either.input) if each[0] == partition and each.key]
        assert own == sorted(own)


def test_a_run_that_finished_is_sent_again(site, tmp_path):
    (source := tmp_path / "rows.csv").write_text(rows(10))
    for _ in range(2):
        assert "Sent 10 messages" in run("produce", source, "-c", site.write_config()).err
    assert numbers(site).total() == 20


def test_records_are_not_repeated_when_their_labels_had_failed(site, tmp_path):
    (source := tmp_path / "rows.csv").write_text(rows(10))
    (labels := tmp_path / "labels.csv").write_text("n,y\n1,fraud\n")
    site.create(wrong := f"{site.group}.wrong", partitions=2)
    for topic, status in ((wrong, 2), (f"{site.group}.labels", 0)):
        config = site.write_config('id = "n"\nlabel = "y"\n', labels=topic)
        assert run("produce", source, "--labels", labels, "-c", config).status == status
    assert numbers(site).total() == 10 and numbers(site, topic) == {1: 1}
