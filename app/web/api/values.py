"""The values of a run on the CPU."""

from fastapi import APIRouter

router = APIRouter(tags=["values"])
