from edgeattn.cli.options import Json
from edgeattn.cli.printing import print_json, print_table


def models(as_json: Json = False) -> None:
    """List the catalog."""
    from edgeattn.models.listing import list_models

    listed = list_models()
    if as_json:
        print_json(listed)
        return
    rows = (
        [m.name, m.task, f"{m.parameters / 1e6:.1f} M", m.weights or "-", m.summary] for m in listed
    )
    print_table(["name", "task", "parameters", "weights", ""], rows)
