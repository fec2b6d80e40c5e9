import pytest

import edgeattn
from edgeattn.samples import FOLDER
from tests.accelerators.test_accelerators import assert_whole_and_right, findings
from tests.deploy.test_export import assert_fit_for_the_gpu, assert_one_partition
from tests.support import need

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
        ("mobilenetv2_ca", "160x96"),
        ("mobilenetv2_fca", "160"),
        ("mobilenetv2_se", "96"),
        ("mobilenext_eca", "96"),
        ("mobilenext_cbam", "96"),
        ("fcanet34", "128"),
        ("ffc_resnet18", "128"),
        ("ffc_resnext50", "64"),
        ("big_lama", "48x64"),
        ("lama_mobile", "96x128"),
    ],
)
def test_every_family_is_whole_on_every_back_end(name, size, command, tmp_path):
    need("chromium")
    command("export", name, "--size", size, "--out", tmp_path)
    bundle = edgeattn.load_bundle(tmp_path)
    assert bundle.manifest.model.untrained
    assert bundle.manifest.accuracy_checks
    assert_one_partition(bundle)
    assert_fit_for_the_gpu(tmp_path / "model.tflite")
    found = findings(bundle, ["litert", "onnx", "coreml"], timeout_s=900)
    print(name, found)
    assert all(finding.whole for finding in found.values()), found
    # The emulated GPU computes in fp32. The NPU's fp16 rounding grows in an untrained network.
    assert found["litert"].snr_db > 50
    assert found["onnx"].snr_db > 15


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("name", ["demo_flowers", "demo_inpaint"])
def test_the_shipped_models_are_right_on_accelerators(name, precision, command, tmp_path):
    targets = ["--target", "litert", "--target", "onnx"]
    command("export", name, "--precision", precision, *targets, "--out", tmp_path)
    assert_whole_and_right(edgeattn.load_bundle(tmp_path))
