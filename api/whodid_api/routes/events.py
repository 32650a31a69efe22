"""Posting events."""

import re
from typing import Any, TypedDict

from fastapi import APIRouter, Request, Response

from whodid._core import limits
from whodid._core.codec import to_json
from whodid._core.errors import Malformed, TooLarge, WhodidError
from whodid._core.receipt import Receipt
from whodid_api.openapi import answers, text_body
from whodid_api.problems import Problem, problem_of
from whodid_api.service import Service

router = APIRouter(tags=["events"])

PATH = "/v1/events"

_LINE_BYTES = limits.EVENT_BYTES + limits.ATTACHMENT_BYTES * 4 // 3 + 16
_LINE = "A compact JWS of an `Event`, then optionally a space and its `Attachment` in base64url"
_SINCE_GIVEN = re.compile(rb"(?:.*&)?since=([^&]*)")  # Parsing the query takes as long as the rest of this route.
_SINCE = {
    "name": "since",
    "in": "query",
    "description": "The size of the last checkpoint that the sender saw, for a consistency proof from it",
    "schema": {"type": "integer", "minimum": 0},
}


class Unlogged(TypedDict):
    error: Problem


class Batch(TypedDict):
    results: list[dict[str, Any]]
    """For each line: a receipt without its proof, or `error` with a problem."""
    checkpoint: str


@router.post(
    PATH,
    status_code=201,
    responses={201: answers(Receipt, "Accepted"), 403: answers(Receipt, "Refused, and logged")},
    openapi_extra=text_body("application/jose", _LINE) | {"parameters": [_SINCE]},
)
async def post_event(request: Request) -> Response:
    """Decides one event. The reply comes once it is synced to disk; posting it again changes nothing."""
    service: Service = request.scope["state"]["service"]
    since = given[1] if (given := _SINCE_GIVEN.match(request.scope["query_string"])) else b"0"
    if not (since.isdigit() and len(since) < 19):
        raise Malformed("`since` must be the size of a checkpoint")
    [receipt], _ = await service.post([(await service.body(request, _LINE_BYTES)).strip()], int(since))
    if isinstance(receipt, WhodidError):
        raise receipt
    return Response(to_json(receipt), 201 if receipt.verdict == "accepted" else 403, media_type="application/json")


@router.post(
    "/v1/events/batch",
    responses={200: answers(Batch)},
    openapi_extra=text_body("text/plain", f"Up to {limits.BATCH_EVENTS:,} lines. {_LINE}"),
)
async def post_batch(request: Request) -> Response:
    """Decides the lines in order, under one checkpoint."""
    service: Service = request.state.service
    body = await service.body(request, limits.BATCH_BYTES)
    lines = [line for raw in body.split(b"\n", 4 * limits.BATCH_EVENTS) if (line := raw.strip())]
    if len(lines) > limits.BATCH_EVENTS or (lines and b"\n" in lines[-1]):
        raise TooLarge(f"a batch may have {limits.BATCH_EVENTS:,} lines at most")
    if not lines:
        raise Malformed("the batch is empty; send one JWS a line")
    results, checkpoint = await service.post(lines)
    shown = [Unlogged(error=problem_of(one)) if isinstance(one, WhodidError) else one for one in results]
    return Response(to_json({"results": shown, "checkpoint": checkpoint.note}), media_type="application/json")
