"""`tritonscope override` and `tritonscope reproduce`."""

import typer

commands = typer.Typer()
