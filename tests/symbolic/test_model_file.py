"""What version 3 of the model file adds, and what it leaves as it was."""

import dataclasses
import hashlib
import json
import math

import pytest

import warpbreed as wb
from tests.helpers.assessments import assessed, with_pick
from tests.helpers.exports import model_of
from tests.helpers.paths import SAMPLES
from warpbreed.errors import InputError
from warpbreed.storage.json_document import with_checksum
from warpbreed.symbolic.model import FitResult, NoiseEstimate, Uncertainty
from warpbreed.symbolic.model_file import load_model, save_model

MODEL = assessed(
    with_pick(model_of("* 2.5 #0"), uncertainty=Uncertainty(None, {1: 0.1})),
    noise=NoiseEstimate(0.5, 0.02, True, False),
    wild_rows=[3, 40],
    rivals=[model_of("cube #1").formula()],
)


def test_each_target_keeps_its_assessment_and_its_rows(tmp_path):
    other = dataclasses.replace(model_of("1"), target="other", rows=4, held_back_rows=1)
    other = assessed(other, noise=None, expected_error=math.inf, expected_score=-math.inf)
    save_model(FitResult([MODEL, other]), tmp_path / "model.json")
    for loaded, saved in zip(
        load_model(tmp_path / "model.json").models, [MODEL, other], strict=True
    ):
        assert dataclasses.replace(loaded, inputs=saved.inputs) == saved


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wild_rows": [1, 1]}, "wild rows are impossible"),
        ({"wild_rows": [-1]}, "wild rows are impossible"),
        ({"wild_rows": [2**70]}, "wild rows are impossible"),
        ({"wild_rows": list(range(33))}, "wild rows are impossible"),
        ({"wild_rows": [1.5]}, "1.5 in place of"),
        ({"row_noun": "\x1b[31m"}, "wild rows are impossible"),
        ({"expected_error": "nan"}, "expected error is impossible"),
        ({"expected_score": 1.5}, "expected error is impossible"),
        ({"noise": {"absolute": -1, "relative": 0}}, "noise is impossible"),
        ({"noise": {"absolute": 1, "relative": 0}}, "lacks 'heavy_tailed'"),
        ({"rivals": ["#3"]}, "no operator, column or number"),
    ],
)
def test_an_impossible_assessment_is_refused(change, message, tmp_path):
    save_model(FitResult([MODEL]), path := tmp_path / "model.json")
    document = json.loads(path.read_text("utf-8"))
    del document["checksum"]
    document["assessment"] |= change
    path.write_text(json.dumps(with_checksum("model", 3, document)))
    with pytest.raises(InputError, match=message):
        wb.load(path)


@pytest.mark.parametrize(
    ("name", "digest", "attributes"),
    [
        ("v1", "06c7ae2d907d67d8", set()),
        ("v1-classes", "d824cfd27c6c372b", {"classes_"}),
        ("v1-targets", "eec686ef59af6b73", {"constants_", "reduced_chi2_"}),
        ("v2", "f1038697e138be3a", set()),
    ],
)
def test_an_older_model_keeps_its_signature(name, digest, attributes):
    """A checkpoint of a function that holds the model depends on these, as version 2 gave them."""
    model = wb.load(SAMPLES / f"model-{name}.json")
    assert hashlib.sha256(model._signature_data()).hexdigest()[:16] == digest
    assert {key for key in vars(model) if key.endswith("_")} == attributes | {
        *["device_", "feature_names_in_", "formula_", "front_", "history_", "index_", "loss_"],
        *["n_features_in_", "population_", "seed_", "size_", "stopped_by_", "usage_"],
    }
