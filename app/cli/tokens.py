"""`tritonscope token`."""

from enum import StrEnum
from typing import Annotated

import typer

from app.cli.options import DataOption, open_workspace
from app.core.errors import BadInputError

commands = typer.Typer()
_token = typer.Typer(no_args_is_help=True, help="Named tokens. Once one exists, the server asks for a token.")
commands.add_typer(_token, name="token", rich_help_panel="Team server")


class ScopeChoice(StrEnum):
    READ = "read"
    UPLOAD = "upload"
    EXECUTE = "execute"


@_token.command()
def create(
    name: str,
    scope: Annotated[list[ScopeChoice], typer.Option(help="What it allows. Repeat for several.")],
    data: DataOption = None,
) -> None:
    """Make a token and print it. Only its hash is kept, so it cannot be shown again."""
    from app.storage.tokens import SCOPES

    if not name.strip() or not name.isprintable():
        raise BadInputError("A token's name must be printable, and not blank.")
    with open_workspace(data) as workspace:
        typer.echo(workspace.store.tokens.create(name, [known for known in SCOPES if known in scope]))


@_token.command("list")
def list_tokens(data: DataOption = None) -> None:
    """Show each token's name, scopes and state."""
    with open_workspace(data) as workspace:
        for token in workspace.store.tokens.all():
            state = f"revoked {token.revoked_at:%Y-%m-%d}" if token.revoked_at else "in force"
            typer.echo(
                f"{token.name:<24} {','.join(token.scopes):<20} made {token.created_at:%Y-%m-%d}, {state}"
            )


@_token.command()
def revoke(name: str, data: DataOption = None) -> None:
    """End a token at once, with every browser sign-in that used it."""
    with open_workspace(data) as workspace:
        workspace.store.tokens.revoke(name)
    typer.echo(f"Revoked {name}.")
