import json
from pathlib import Path

from scenes import head, write_clip

from jaxface import cli


def test_neutral(run, photo):
    write_clip("clip.mkv", [head(photo)] * 2, codec="ffv1")
    assert run("analyze", cli.SAMPLE_PHOTO, "clip.mkv", "--neutral", cli.SAMPLE_PHOTO, "-o", "own.jsonl")[0] == 0
    assert run("analyze", "clip.mkv", "--neutral", "auto", "-o", "auto.jsonl")[0] == 0
    own, auto = (
        [json.loads(row)["bs_mouthSmileLeft"] for row in Path(f"{name}.jsonl").read_text().splitlines()]
        for name in ("own", "auto")
    )
    assert max(own) < 0.2 < 0.5 < min(auto)
    status, _, messages = run("analyze", "clip.mkv", cli.SAMPLE_PHOTO, "--neutral", "auto")
    assert (status, "is for videos" in messages) == (2, True)
