"""Overrides and reproducers."""

from fastapi import APIRouter

router = APIRouter(tags=["take home"])
