"""`tritonscope tune`."""

import typer

commands = typer.Typer()
