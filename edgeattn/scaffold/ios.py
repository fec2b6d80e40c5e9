"""An Xcode project: the SwiftUI app, the Swift package and the bundle."""

from pathlib import Path

from edgeattn.scaffold.project import Project, copy_sources
from edgeattn.targets import Target

TARGETS: tuple[Target, ...] = ("coreml",)


def write(project: Project, out: Path) -> str:
    copy_sources("ios", out, leave_out=["Tests", "model", ".swiftpm", "xcuserdata"])
    project.copy_bundle(out / "model")
    return (
        "Open EdgeAttnApp.xcodeproj in Xcode 16 or later, choose your team under Signing, and run."
    )
