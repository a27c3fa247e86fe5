from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vouchline.errors import AlreadyExists, NotFound, VouchlineError
from vouchline_services.cli import session

if TYPE_CHECKING:
    from vouchline.systems.recipe import Recipe

systems = typer.Typer(help="List the systems, or show or add one.", invoke_without_command=True)


@systems.callback()
def list_(context: typer.Context, json: session.Json = False) -> None:
    if context.invoked_subcommand:
        return
    from vouchline.systems.library import installed_recipes, read_recipe

    recipes = _stored_recipes()
    for name in installed_recipes():
        try:
            if not name.startswith("_"):
                recipes[name] = read_recipe(name)
        except VouchlineError as error:
            session.complain(f"Skipped {name}: {error}")
    rows = [
        {
            "name": name,
            "speech": ", ".join(recipe.fusion),
            "cohort": recipe.cohort,
            "calibrated": ", ".join(
                mode for mode, each in recipe.fusion.items() if each.calibration
            ),
            "description": recipe.description,
        }
        for name, recipe in sorted(recipes.items())
    ]
    if json:
        session.print_json(rows)
    else:
        session.print_table(list(rows[0]), (list(row.values()) for row in rows))


@systems.command()
def show(system: Annotated[str, typer.Argument(help="A name or a recipe file.")]) -> None:
    """Print a recipe with all that it inherits."""
    import tomli_w

    from vouchline.systems.library import read_recipe

    try:
        recipe = read_recipe(system)
    except NotFound:
        if system not in (stored := _stored_recipes()):
            raise
        recipe = stored[system]
    typer.echo(tomli_w.dumps(recipe.model_dump(exclude_defaults=True)), nl=False)


@systems.command()
def add(
    system: Annotated[str, typer.Argument(help="A recipe file, or an installed name.")],
) -> None:
    """Keep a recipe and its models in the store, where every server finds it by its name."""
    from vouchline.systems.library import installed_recipes, read_recipe

    name = Path(system).stem
    if name in installed_recipes() and read_recipe(name) != read_recipe(system):
        raise AlreadyExists(f"another system named {name!r} is installed: rename the file")
    with session.open_verifier() as verifier:
        added = verifier.desk.shelf.system(system)
        verifier.desk.audit("system_add", system_id=added.id)
    typer.echo(session.inert(f"Added {added.name}."))


@systems.command()
def plugins() -> None:
    """List the installed plugins."""
    from vouchline.plugin.registry import KINDS, installed

    session.print_table(
        ("table", "plugin", "class"),
        (
            (table, name, point.value)
            for table in KINDS
            for name, point in sorted(installed(table).items())
        ),
    )


def _stored_recipes() -> dict[str, "Recipe"]:
    from vouchline.store import Store

    with Store(session.settings()) as store:
        return {name: kept.recipe for name, kept in store.systems.by_name().items()}
