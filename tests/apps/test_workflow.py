import subprocess

import pytest

from tests.support import ROOT, need

pytestmark = pytest.mark.apps


def tool(name):
    installed = ROOT / "build/actionlint/bin" / name
    return installed if installed.exists() else need(name)


def test_the_workflow_passes_actionlint():
    workflow = ROOT / ".github/workflows/apps.yml"
    subprocess.run([tool("actionlint"), "-shellcheck", tool("shellcheck"), workflow], check=True)
