"""Which release, and which pass, changed a kernel."""

from fastapi import APIRouter

router = APIRouter(tags=["bisecting"])
