"""Stages written outside the package go wherever the shipped ones do."""

import csv
from contextlib import closing
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from checks import same_faces
from flax import nnx
from scenes import head, write_clip

import jaxface
from jaxface.io.results import FrameRecord
from jaxface.io.table_writer import TableWriter
from jaxface.stages.fingerprint import fingerprint

SETTINGS = {"scale": 1.0}


def span(face):
    eyes = face.landmarks[45] - face.landmarks[36]
    return {
        "eye_span": jnp.linalg.norm(eyes) / 100,
        "nose": face.landmarks[30] / 100,
        "side": (eyes[1] > 0).astype(int),
    }


def colour(name):
    return lambda face: {name: face.crop(16, margin=0.3, around=slice(48, 68)).mean()}


@pytest.fixture(scope="module")
def small():
    """One refiner and no heads, so that each variant compiles quickly."""
    model = jaxface.load(max_faces=1).only()
    return replace(model, refiners={"coarse": model.refiners["coarse"]})


@pytest.fixture(scope="module")
def model(small):
    words = jaxface.Column("side", ("lower_eye",), labels=("=right", "<left>"))
    model = small.with_head("span", span, columns=[words]).with_head("lips", colour("lips"))
    model = model.with_head("raw", colour("raw"), smoothing=None)
    return model.with_head("twice", lambda face: {"twice": 2 * face.outputs["eye_span"]}, needs=["span"])


def test_a_head_reaches_jit_batches_and_tables(model, photo, tmp_path):
    faces, nobody = jaxface.analyze_many([head(photo), 0 * head(photo)], model=model)
    eyes = np.linalg.norm(faces.landmarks[:, 45] - faces.landmarks[:, 36], axis=1) / 100
    np.testing.assert_allclose([faces.outputs["eye_span"], faces.outputs["twice"] / 2], [eyes, eyes], rtol=1e-5)
    same_faces(jax.jit(model)(head(photo)), faces)
    table, own = faces.to_pandas(), ["lower_eye", "eye_span", "nose_0", "nose_1", "lips", "raw", "twice"]
    assert list(table.columns[-7:]) == list(nobody.to_pandas().columns[-7:]) == own
    assert (table.loc[0, "lower_eye"], table.loc[0, "nose_1"]) == ("<left>", faces.outputs["nose"][0, 1])
    assert "&lt;left&gt;" in faces._repr_html_()
    with closing(TableWriter(tmp_path / "a.csv", own)) as writer:
        flipped = replace(faces, outputs={**faces.outputs, "side": np.zeros(1, int), "raw": np.float32([np.nan])})
        writer.write(FrameRecord("a.jpg", faces=flipped.records()))
    [row] = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert (row["lower_eye"], row["raw"], np.float32(row["lips"])) == ("'=right", "", faces.outputs["lips"][0])
    assert list(model.only("twice").heads) == ["span", "twice"]


def test_video_smooths_each_head_as_it_says(model, photo, rng, tmp_path):
    flicker = rng.normal(0, 8, (24, 1, 1, 1)) + rng.normal(0, 3, (24, 220, 180, 3))
    clip = write_clip(tmp_path / "a.mkv", np.clip(head(photo) + flicker, 0, 255).astype(np.uint8), codec="ffv1")
    smooth, raw = (
        [frame.faces[0] for frame in jaxface.analyze_video(clip, model=model, smooth=s)] for s in (True, False)
    )

    def shake(faces, name):
        return np.abs(np.diff([face.outputs[name] for face in faces])).mean()

    assert all(shake(smooth, name) < 0.6 * shake(raw, name) for name in ("eye_span", "twice", "lips"))
    assert shake(smooth, "raw") == shake(raw, "raw")
    np.testing.assert_allclose([f.outputs["nose"] for f in smooth], [f.landmarks[30] / 100 for f in smooth], rtol=1e-6)
    assert jaxface.Tracker(model=model).update(head(photo), 0).to_pandas().loc[0, "twice"] > 0


def test_code_is_never_stale_for_a_head_that_reads_a_global(small, photo, monkeypatch):
    model = small.with_head("scaled", lambda face: {"scaled": SETTINGS["scale"] * face.view.side})
    calls = lambda: jaxface.analyze(head(photo), model=model), lambda: model(head(photo))
    before = [call().outputs["scaled"] for call in calls]
    monkeypatch.setitem(SETTINGS, "scale", 3.0)
    np.testing.assert_allclose([call().outputs["scaled"] for call in calls], 3 * np.array(before), rtol=1e-5)


def test_a_change_shows_in_a_callback_in_a_flax_layer_and_on_one_canvas_only(small, monkeypatch):
    def fingerprints():
        def detector(image, *, count):
            found = small.detector(image, count=count)
            return found._replace(scores=found.scores * (SETTINGS["scale"] if len(image) > 256 else 1))

        return [*map(fingerprint, models), fingerprint(small.with_detector(detector), [(256, 256), (320, 320)])]

    monkeypatch.setitem(SETTINGS, "callback", np.floor)
    heads = [
        lambda face: {
            "y": jax.pure_callback(SETTINGS["callback"], face.view.side, face.view.side, vmap_method="sequential")
        },
        nnx.Sequential(lambda face: {"y": SETTINGS["scale"] * face.view.side}),
    ]
    models = [small.with_head("own", each) for each in heads]
    before = fingerprints()
    assert before == fingerprints()
    monkeypatch.setitem(SETTINGS, "scale", 0.5)
    monkeypatch.setitem(SETTINGS, "callback", np.ceil)
    assert all(old != new for old, new in zip(before, fingerprints(), strict=True))
    assert fingerprint(jaxface.load("accurate"), (256, 256)) == ""


def test_analyze_is_refused_under_jit_and_works_afterwards(small, photo):
    with pytest.raises(ValueError, match="cannot be traced"):
        jax.jit(lambda: jaxface.analyze(head(photo), model=small).scores)()
    assert len(jaxface.analyze(head(photo), model=small)) == 1


def test_words_need_an_integer_or_a_value_for_each(small):
    words = [jaxface.Column("y", ("y",), labels=("no", "yes"))]
    for output in (0.97, np.ones(1, int)):
        model = small.with_head("mine", lambda face, output=output: {"y": output}, columns=words)
        with pytest.raises(ValueError, match="does not fit"):
            jax.eval_shape(model.measure, np.zeros((9, 9, 3), np.uint8), np.zeros((1, 4)))
    assert words[0].cells({"y": np.array([1, -1])}) == [["yes"], [None]]


def test_weights_edited_in_place_are_used(photo, clean):
    model = jaxface.load()
    np.testing.assert_allclose(jaxface.analyze(photo, model=model).expression_probs, clean.expression_probs, atol=1e-5)
    model.networks.expression.scale_logits(1e-6)
    assert jaxface.analyze(photo, model=model).expression_probs.max() < clean.expression_probs.max() - 0.1
    model.heads["expression"].reader.scale_logits(1e-6)
    np.testing.assert_allclose(jaxface.analyze(photo, model=model).expression_probs, 1 / 8, atol=1e-4)
    np.testing.assert_array_equal(jaxface.analyze(photo).expression_probs, clean.expression_probs)


def test_a_detector_and_a_refiner_of_ones_own(small, photo):
    def shift(patch, fit):
        return fit._replace(
            landmarks=fit.landmarks + 0.1 * fit.view.side * fit.view.down[None],
            extras={"red": patch.full[..., 0].mean()},
        )

    def twice(image, *, count):
        return jax.tree.map(lambda part: jnp.concatenate([part[::-1], part]), small.detector(image, count=count))

    model = small.with_detector(twice).with_refiner("shift", shift).with_head("red", lambda face: face.extras)
    plain, moved = (jaxface.analyze(head(photo), model=each) for each in (small, model))
    np.testing.assert_allclose((moved.landmarks - plain.landmarks)[0, :, 1], 9.5, atol=1)
    assert 0.3 < moved.outputs["red"][0] < 0.9
    np.testing.assert_allclose(model(head(photo)).landmarks, moved.landmarks, atol=0.3)


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        (lambda face: face.landmarks, "must give a dict"),
        (lambda face: {"score": face.view.side}, "two columns named 'score'"),
        (lambda face: {"x": face.view.centre}, "two columns named 'x_0'"),
    ],
)
def test_a_head_that_cannot_work_is_named(small, stage, cause):
    with pytest.raises(ValueError, match=cause):
        jax.eval_shape(small.with_head("mine", stage).measure, np.zeros((9, 9, 3), np.uint8), np.zeros((1, 4)))
