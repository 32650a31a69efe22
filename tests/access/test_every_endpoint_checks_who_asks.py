"""Every endpoint against every caller. Whatever the status, only those who may read a task get its secrets."""

import inspect
import json
from collections.abc import Callable
from typing import NamedTuple

import pytest
from fastapi.routing import iter_route_contexts

from access.scene import ENROLLED, METRICS_TOKEN, NEIGHBOURS, PARTIES, PRIVILEGED, SECRETS, secrets_in
from importing.made_traces import TRACE
from whodid._core.digests import UNFETCHED
from whodid._core.events import jws
from whodid._core.events.event import compose
from whodid._ledger import queries
from whodid_api.app import create_app
from whodid_api.console.backend import QUERIES
from world import ORIGIN

INSIDERS = PRIVILEGED | PARTIES


def among(allowed, otherwise):
    """200 for `allowed`, `otherwise` for anyone else who is enrolled, and 401 for the rest."""
    return lambda who: 200 if who in allowed else otherwise if who in ENROLLED else 401


def anyone(status=200):
    return lambda _: status


def signers(status, unlogged):
    """An event needs no token. It is logged if its signer is enrolled, even though it is refused."""
    return lambda who: status if who in ENROLLED else unlogged(who)


enrolled, parties, privileged = among(ENROLLED, None), among(INSIDERS, 404), among(PRIVILEGED, 403)


class Row(NamedTuple):
    status: Callable
    request: Callable = lambda scene, caller: {}
    """What to pass to `scene.send`, beyond the row's own method and path and the caller's token."""


def given(**request):
    return lambda *_: request


def the_act(scene, _):
    return {"target": scene.act.id}


def trespass(scene, caller):
    return {"body": caller.sign("accept", grant=scene.task.id), "token": None}


def dry_run(scene, _):
    return {
        "body": {"payload": json.dumps(compose("accept", ORIGIN, scene.world.admin.now(), {"grant": scene.task.id}))}
    }


def unsigned(who):
    return 401 if who == "a stranger" or "auditor" in who else 400


TABLE = {
    "GET /": Row(anyone(307)),
    "GET /docs": Row(anyone()),
    "GET /openapi.json": Row(anyone()),
    "GET /healthz": Row(anyone()),
    "GET /readyz": Row(anyone()),
    "GET /metrics": Row(lambda who: 200 if who == "a scraper" else 401),
    "GET /checkpoint": Row(anyone()),
    "GET /cosigned": Row(anyone()),
    "GET /tile/{level}/{n:path}": Row(anyone(), given(path="/tile/0/000.p/40")),
    "GET /tile/entries/{n:path}": Row(privileged, given(path="/tile/entries/000.p/40")),
    "GET /console": Row(anyone(307)),
    "GET /console/": Row(anyone()),
    "GET /console/{name}": Row(anyone(), given(path="/console/main.js")),
    "POST /console/links": Row(enrolled, lambda _, caller: {"token": caller.token(for_console=True)}),
    "POST /console/session": Row(enrolled, lambda scene, caller: {"token": scene.link(caller)}),
    "DELETE /console/session": Row(lambda who: 401 if who == "no token" else 200),
    "GET /console/ask/{query}": Row(
        parties, lambda scene, caller: {"path": "/console/ask/show", "token": scene.session(caller)} | the_act(scene, 0)
    ),
    "GET /console/oidc/provider": Row(anyone()),
    "POST /console/oidc/ticket": Row(anyone(404)),  # This ledger names no provider.
    "POST /console/oidc/session": Row(anyone(404), given(token="x", headers={"Whodid-Response": "code=x"})),
    "POST /v1/nodes/{node}": Row(anyone(404), given(path="/v1/nodes/guess")),
    "POST /v1/lines": Row(parties, given(body={"path": "/notes.txt"})),
    "POST /v1/events": Row(signers(403, unsigned), trespass),
    "POST /v1/events/batch": Row(anyone(), lambda *at: {"body": trespass(*at)["body"] + b"\nx"}),
    "POST /v1/traces": Row(lambda who: 200 if who == "an exporter" else 401, given(body={})),
    "POST /v1/logs": Row(lambda who: 200 if who == "an exporter" else 401, given(body={})),
    "POST /v1/scrub": Row(privileged),
    "POST /v1/check": Row(enrolled, dry_run),
    "POST /v1/digest_keys": Row(enrolled, given(body={"fingerprints": [UNFETCHED]})),
    "POST /v1/request_salt": Row(enrolled, lambda scene, _: {"body": {"grant": scene.task.id, "fingerprint": ""}}),
    "POST /v1/policy_test": Row(privileged, given(body={"scopes": {}})),
    "POST /v1/erasable": Row(privileged, lambda scene, _: {"body": {"task": scene.task.id}}),
    "GET /v1/ledger": Row(anyone()),
    "GET /v1/handovers": Row(anyone()),
    "GET /v1/consistency": Row(anyone(), given(old=1)),
    "GET /v1/me": Row(enrolled, lambda scene, _: {"did": scene.callers["the task's agent"].key.did}),
    "GET /v1/actors": Row(enrolled),
    "GET /v1/alerts": Row(enrolled),
    "GET /v1/approvals": Row(enrolled),
    "GET /v1/find": Row(enrolled),
    "GET /v1/graph": Row(enrolled),
    "GET /v1/handoffs": Row(enrolled),
    "GET /v1/tasks": Row(enrolled),
    "GET /v1/trust": Row(enrolled),
    "GET /v1/blame": Row(parties, the_act),
    "GET /v1/impact": Row(parties, the_act),
    "GET /v1/receipt": Row(parties, the_act),
    "GET /v1/show": Row(parties, the_act),
    "GET /v1/trace": Row(parties, the_act),
    "GET /v1/credential": Row(parties, lambda scene, _: {"handoff": scene.task.id}),
    "GET /v1/conditions": Row(among({"the task's agent"}, 404), lambda scene, _: {"grant": scene.task.id}),
    "GET /v1/imported": Row(among({"admin", "importer"}, 403), given(trace="0" * 32)),
    "GET /v1/case": Row(privileged, the_act),
    "GET /v1/cosignatures": Row(privileged),
    "GET /v1/history": Row(privileged),
    "GET /v1/holds": Row(privileged),
    "GET /v1/policy": Row(privileged),
    "GET /v1/quarantines": Row(privileged),
    "GET /v1/suggest": Row(privileged),
}


def test_every_endpoint_is_listed():
    routes = iter_route_contexts(create_app("unopened").routes)
    assert {f"{method} {route.path}" for route in routes for method in route.methods or ["ANY"]} == TABLE.keys()


@pytest.mark.parametrize("endpoint", TABLE)
def test_each_caller_gets_its_status_and_no_secret_of_another(scene, endpoint):
    (method, path), row, statuses, leaks = endpoint.split(), TABLE[endpoint], {}, {}
    for who, caller in scene.callers.items():
        reply = scene.send(method, **{"path": path, "token": caller.token()} | row.request(scene, caller))
        statuses[who] = reply.status
        if who not in INSIDERS and (found := secrets_in(reply.data + str(reply.headers).encode())):
            leaks[who] = found
    assert leaks == {}
    assert statuses == {who: row.status(who) for who in scene.callers}


def text_parameters(query):
    given = list(inspect.signature(queries.load(query)).parameters.values())[1:]
    return [one.name for one in given if "str" in str(one.annotation) and one.name not in ("since", "until", "cursor")]


def outsiders_queries():
    gets = {name: TABLE.get(f"GET /v1/{name}") for name in queries.names()}
    return [name for name, row in gets.items() if row and row.status in (enrolled, parties)]


def test_the_secrets_are_there_to_be_found(scene):
    token = scene.callers["auditor"].token()
    shown = [scene.send("GET", "/v1/show", token, target=one["id"]).data for one in scene.world.ask("find")["events"]]
    assert secrets_in(b"".join(shown)) == SECRETS.keys()
    assert "task" in secrets_in(scene.send("GET", "/v1/credential", token, handoff=scene.task.id).data)


@pytest.mark.parametrize("who", sorted(NEIGHBOURS))
def test_lineage_that_crosses_a_task_shows_nothing_of_it(scene, who):
    token, session = scene.callers[who].token(), scene.session(scene.callers[who])
    own = scene.send("GET", "/v1/find", token).json()["events"]
    asked = [(query, {"target": one["id"]}) for one in own for query in ("show", "blame", "impact", "trace", "receipt")]
    asked += [("impact", {"actor": "courier"}), ("impact", {"target": "mem://inbox"}), ("graph", {"task": "nearby"})]
    asked += [
        ("graph", {"target": scene.downstream.id}),
        ("graph", {"target": scene.upstream.id, "direction": "impact"}),
    ]
    withheld = 0
    for query, parameters in asked if who == "an agent outside the task" else asked[-12:]:
        replies = [scene.send("GET", f"/v1/{query}", token, **parameters)]
        if query in QUERIES and parameters.get("target") in (scene.downstream.id, scene.upstream.id):
            replies.append(scene.send("GET", f"/console/ask/{query}", session, **parameters))
        for reply in replies:
            assert (reply.status, secrets_in(reply.data)) == (200, set()), (query, parameters)
            withheld += reply.json().get("withheld", 0)
    assert withheld


@pytest.mark.parametrize("query", outsiders_queries())
def test_a_right_guess_is_answered_just_like_a_wrong_one(scene, query):
    digest = scene.world.ask("show", target=scene.write.id)["digest"]
    guesses = [(one, one.replace("qzx", "qzy")) for one in (*SECRETS.values(), scene.resource, scene.url_read)]
    guesses += [
        (f"{name}={SECRETS[place]}", f"{name}=qzy") for name, place in (("payee", "compared"), ("memo", "argument"))
    ]
    guesses += [(one, one[:-12] + "0123456789ab") for one in (scene.task.id, scene.write.id, scene.act.id[:16], digest)]
    token = scene.callers["an agent outside the task"].token()
    for name in set(text_parameters(query)) - {"expand"}:
        beside = {"target": scene.downstream.id} if name == "value" else {}
        for pair in guesses:
            right, wrong = (
                scene.send("GET", f"/v1/{query}", token, **beside | {name: guess}).data.replace(guess.encode(), b"?")
                for guess in pair
            )
            assert right == wrong, (name, pair)


def test_events_and_dry_runs_that_name_a_private_task_tell_nothing_of_it(scene):
    caller, digest = scene.callers["an agent outside the task"], "blake3:" + "0" * 64
    attempts = []
    for target in (scene.task.id, scene.act.id, scene.write.id):
        attempts += [(kind, {"target": target}) for kind in ("claim", "revoke", "release", "lift")]
        attempts += [(kind, {"target": target, "ok": True}) for kind in ("review", "approve")]
        for grant in (scene.task.id, scene.near.id):
            attempts += [
                ("act", {"grant": grant, "action": "pay", "resource": "x", "inputs": [target]}),
                ("read", {"grant": grant, "resource": "x", "digest": digest, "version": target}),
                ("write", {"grant": grant, "resource": "mem://outbox", "digest": digest, "replaces": target}),
                ("outcome", {"grant": grant, "target": target, "ok": True}),
                ("receive", {"grant": grant, "from": target}),
                ("handoff", {"grant": grant, "to": "neighbour", "scope": [], "exp": 2**32, "inputs": [target]}),
            ]
    for kind, fields in attempts:
        payload = compose(kind, ORIGIN, scene.world.admin.now(), fields)
        checked = scene.send("POST", "/v1/check", caller.token(), {"payload": json.dumps(payload)})
        posted = scene.send("POST", "/v1/events", body=jws.sign(caller.key, payload))
        assert (checked.status, secrets_in(checked.data + posted.data)) == (200, set()), (kind, fields)
        shown = scene.send("GET", "/v1/blame", caller.token(), target=posted.json()["id"])
        assert secrets_in(shown.data) == set(), (kind, fields)


def test_only_those_who_read_everything_check_as_another(scene):
    body = dry_run(scene, None)["body"] | {"actor": "courier"}
    found = {who: scene.send("POST", "/v1/check", one.token(), body).status for who, one in scene.callers.items()}
    assert found == {who: privileged(who) for who in scene.callers}


def test_a_read_token_opens_no_console_and_a_session_reads_no_api(scene):
    admin = scene.callers["admin"]
    session = scene.session(admin)
    assert scene.send("POST", "/console/links", admin.token()).status == 401
    assert scene.send("GET", "/v1/tasks", admin.token(for_console=True)).status == 401
    assert scene.send("GET", "/v1/tasks", session).status == 401
    assert {scene.send("GET", f"/console/ask/{name}", session).status for name in {*queries.names()} - QUERIES} == {404}


def test_metrics_and_the_server_log_hold_no_secret_and_no_token(scene):
    caller = scene.callers["the task's agent"]
    token, everything = caller.token(), "/".join(SECRETS.values())
    for path in (f"/{everything}", f"/tile/entries/{everything}", f"/console/{SECRETS['task']}"):
        assert 400 <= scene.send("GET", path, token).status < 500
    assert scene.send("GET", "/v1/find", token, text=everything, task=SECRETS["task"]).status == 200
    assert scene.send("GET", "/v1/find", everything, trace=TRACE).status == 401
    refused = caller.sign("act", grant=scene.task.id, action=SECRETS["content"], resource=everything)
    assert [scene.send("POST", "/v1/events", body=body).status for body in (refused, everything)] == [403, 400]
    assert scene.send("POST", "/v1/traces", scene.callers["an exporter"].token(), everything).status == 400
    metrics, log = scene.send("GET", "/metrics", METRICS_TOKEN).data, scene.log.read_bytes()
    assert b'route="/v1/find"' in metrics and b'"route": "/v1/find"' in log
    assert secrets_in(metrics + log) == set()
    for bearer in (token.rpartition(".")[2], METRICS_TOKEN, scene.callers["an exporter"].bearer):
        assert bearer.encode() not in metrics + log
