from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from edgeattn.cli.options import BundleArgument, Json, OneTarget
from edgeattn.cli.printing import print_json
from edgeattn.errors import InputError

if TYPE_CHECKING:
    from edgeattn.bundle import Bundle


def _refuse_overwriting(destinations: list[Path], sources: list[Path]) -> None:
    if len(set(destinations)) < len(destinations):
        raise InputError("two photos have the same name, so one result would replace the other")
    for path in destinations:
        if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
            raise InputError(f"refusing to overwrite the input {path}: choose another --out")


def _inpaint(
    bundle: "Bundle", images: list[Path], mask: Path, out: Path | None, target: str | None
) -> list[dict[str, Any]]:
    from edgeattn.images import write_photo

    if out is not None and out.suffix and not out.is_dir():
        if len(images) > 1:
            raise InputError(f"{out}: with several photos, --out must be a folder")
        destinations = [out]
    else:
        destinations = [(out or Path()) / f"{image.stem}-inpainted.png" for image in images]
    _refuse_overwriting(destinations, [*images, mask])
    for image, destination in zip(images, destinations, strict=True):
        write_photo(bundle.inpaint(image, mask, target), destination)
    return [{"image": str(i), "out": str(d)} for i, d in zip(images, destinations, strict=True)]


def _classify(
    bundle: "Bundle", images: list[Path], out: Path | None, target: str | None
) -> list[dict[str, Any]]:
    import json

    from edgeattn.atomic import replacing

    results = []
    for image in images:
        scores = bundle.classify(image, target)
        results.append({"image": str(image), "label": next(iter(scores)), "scores": scores})
    if out is not None:
        if out.suffix != ".json":
            raise InputError(f"{out}: a classifier's --out is a .json file")
        with replacing(out) as draft:
            draft.write_text(json.dumps(results[0] if len(results) == 1 else results))
    return results


def run(
    bundle: BundleArgument,
    images: Annotated[list[Path], Argument(metavar="IMAGE...")],
    mask: Annotated[Path | None, Option(help="For inpainting: bright where the hole is.")] = None,
    out: Annotated[
        Path | None,
        Option(help="The inpainted picture or a folder for them; or a .json for scores."),
    ] = None,
    target: OneTarget = None,
    gates: Annotated[
        Path | None,
        Option(help="Draw a classifier's row, column and channel gates into this picture."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Classify or inpaint photos with an exported file."""
    from edgeattn.bundle import load_bundle

    loaded = load_bundle(bundle)
    if loaded.manifest.model.task == "inpainting" and mask is None:
        raise InputError(f"{bundle}: an inpainter needs --mask")
    if gates is not None:
        from edgeattn.gates import draw_gates

        if len(images) > 1:
            raise InputError("--gates draws one photo at a time")
        _refuse_overwriting([gates], images)
        draw_gates(loaded, images[0], gates)
    if mask is None:
        results = _classify(loaded, images, out, target)
    else:
        results = _inpaint(loaded, images, mask, out, target)
    if as_json:
        print_json(results[0] if len(results) == 1 else results)
        return
    for result in results:
        top = (
            f"{label} {score:.1%}" for label, score in islice(result.get("scores", {}).items(), 5)
        )
        print(f"{result['image']}: {', '.join(top) or 'wrote ' + result['out']}")
