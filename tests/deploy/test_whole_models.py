import pytest

import edgeattn
from edgeattn.samples import FOLDER
from tests.deploy.test_export import assert_fit_for_the_gpu, assert_one_partition

pytestmark = pytest.mark.matrix


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", ["mobilenetv2", "mobilenetv2_ca", "mobilenetv2_fca"])
def test_pretrained_mobilenets(name, precision, command, tmp_path):
    command("export", name, "--pretrained", "--precision", precision, "--out", tmp_path)
    bundle = edgeattn.load_bundle(tmp_path)
    assert_one_partition(bundle)
    for target in bundle.targets:
        assert next(iter(bundle.classify(FOLDER / "coffee.jpg", target))) == "espresso"


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("ffc_resnet18", "224"),
        ("big_lama", "384x512"),
        ("mobilenext_cbam", "160"),
        ("fcanet34", "224"),
    ],
)
def test_untrained_networks(name, size, command, tmp_path):
    command("export", name, "--size", size, "--out", tmp_path)
    bundle = edgeattn.load_bundle(tmp_path)
    assert bundle.manifest.model.untrained
    assert bundle.manifest.accuracy_checks
    assert_one_partition(bundle)
    assert_fit_for_the_gpu(tmp_path / "model.tflite")
