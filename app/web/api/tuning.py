"""Searches for a faster build."""

from fastapi import APIRouter

router = APIRouter(tags=["tuning"])
