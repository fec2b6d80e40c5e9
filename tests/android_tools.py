"""The programs that .ci/install-android unpacks, and recorded output of `benchmark_model`."""

import pytest

from tests.support import ROOT, need

TOOLS = ROOT / "build/android-tools"


def tool(path):
    return need(str(TOOLS / path))


def capture(name):
    path = ROOT.parent / "shared/captures" / f"{name}.txt"
    return path if path.exists() else pytest.skip("the captures in ../shared are not here")
