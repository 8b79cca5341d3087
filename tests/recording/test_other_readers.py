"""A recording is plain MCAP and CBOR, which other people's libraries read."""

import json

import cbor2
from mcap.reader import make_reader


def test_mcap_and_cbor2_read_what_tickline_reads(run, tmp_path):
    path = tmp_path / "run.mcap"
    # Enough for many chunks, and for marks between them.
    run("rust", "record", path, input="buy 1 100\nsell 1 100\n" * 10_000)
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_header().profile == "tickline/1"
        messages = [message for _, _, message in reader.iter_messages(topics=["events"])]
    theirs = [(each.sequence, each.log_time, cbor2.loads(each.data)[0]) for each in messages]
    lines = map(json.loads, run("tickline", "trace", "export", path).stdout.splitlines())
    assert theirs == [(line["sequence"], int(line["time_ns"]), line["type"]) for line in lines]
    assert len(theirs) > 60_000
    assert cbor2.loads(messages[1].data) == ["input", "", 0, "order", b"buy 1 100"]
