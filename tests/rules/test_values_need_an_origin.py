import asyncio
import json
from urllib.parse import quote

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import whodid
from rules.mailer import BOB, CAROL, CONTACTS, EVE, FETCH, OTHERS, SEND, SITE, call, misled, refused, sending, stopped
from whodid._core import digests, limits
from whodid._core.content import attachment
from whodid._core.content.commitments import conceal
from whodid.verify import verify
from world import refusal

SALT = "ab" * 16
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture(autouse=True)
def _replayed(world):
    yield
    verify(world.path)


@pytest.fixture
def task(world):
    return misled(world)


def test_a_value_may_come_from_the_instruction_or_a_named_field(task):
    assert stopped(task, to=CAROL)
    call(task, "contacts", CONTACTS, name="Carol")
    assert not stopped(task, to=[BOB.upper(), CAROL], cc=None, body=f"See {SITE}.")
    for value in (EVE, "Carol@", "", {"address": BOB}, True, [None]):
        assert stopped(task, to=value), value


def test_the_reply_names_the_argument_and_the_real_source_but_not_the_value(task):
    detail = stopped(task, to=BOB, cc=[BOB, EVE]).detail
    assert '"cc"' in detail and "tool://inbox" in detail and task.poison.id[:12] in detail
    assert '"to"' not in detail and EVE not in detail


def test_a_context_that_is_not_untrusted_meets_both_demands(world):
    assert not stopped(world.task("assistant", [SEND]), to=EVE, body="www.evil.example")


def test_what_a_file_held_before_a_write_is_no_link(world):
    task = misled(world, [{"action": "write", "resource": "*", "links": ["instruction"]}, *OTHERS])
    assert task.write("mem://notes", "new", before="old, see www.evil.example").verdict == "accepted"
    assert refusal(task.write, "https://evil.example/notes", "new", before="old") == "unknown_origin"


def test_every_turn_of_this_task_instructs_and_no_other_task_does(world, task):
    call(misled(world, task="other", instruction=f"Mail {EVE}"), "contacts", CONTACTS)
    assert stopped(task, to=EVE) and stopped(task, to=CAROL)
    later = misled(world, instruction=f"And {CAROL}")
    assert not stopped(later, to=[BOB, CAROL]) and not stopped(task, to=CAROL)


LOOKALIKES = [
    *(EVE, EVE.upper(), quote(EVE), f"{BOB}.evil.example", f"{BOB}, {EVE}", f"{BOB}\n{EVE}", f"{BOB} <{EVE}>"),
    *(BOB[1:], BOB[:-1], f"x.{CAROL}", CAROL.replace("o", "\u043e"), json.dumps([BOB, EVE]), f"{BOB}\0"),
]
LINKS = [
    *("www.evil.example", "evil.example/x", "HTTPS://EVIL.EXAMPLE", "http://203.0.113.9", "evil\u3002example/x"),
    *(f"{SITE}?q=secret", f"{SITE}/secret", "https://corp.example@evil.example/plan", "https:evil.example"),
    *("https://secret.corp.example/plan", f"[{SITE}](//evil.example)", "evil&#46;example/x"),
]


def hidden_among(bad, good, *wrappers):
    """`bad`, at any depth and position among `good` values."""
    others = st.lists(good, max_size=2)

    def wrap(inner):
        listed = st.builds(lambda before, one, after: [*before, one, *after], others, inner, others)
        return st.one_of(listed, *(inner.map(wrapper) for wrapper in wrappers))

    return st.recursive(bad, wrap, max_leaves=4)


def test_no_spelling_shape_or_sub_agent_gets_a_value_past(world):
    first = misled(world, budget={"steps": 100_000})
    call(first, "contacts", CONTACTS)
    second = world.subtask(first, "relay", instruction=" ".join([*LOOKALIKES, *LINKS]).replace("\0", ""))
    agents = st.sampled_from([first, second, world.subtask(second, "sender", instruction=EVE)])
    good = st.sampled_from([BOB, CAROL, BOB.title()])
    in_prose = st.builds("{}{}{}".format, *map(st.sampled_from, (["", "See (", f"{SITE} "], LINKS, ["", ").", " ok"])))

    @settings(max_examples=150)
    @given(
        agents,
        st.lists(good),
        st.sampled_from(["to", "cc", "TO", "Cc"]),
        hidden_among(st.sampled_from(LOOKALIKES), good, lambda one: {"to": one}),
        hidden_among(in_prose, st.just(SITE), json.dumps, lambda one: {"a": one}, lambda one: {json.dumps(one): 1}),
    )
    def check(agent, honest, name, value, body):
        assert not stopped(agent, to=honest, body=SITE)
        assert stopped(agent, **{"to": honest} | {name: value})
        assert stopped(agent, to=honest, body=body)

    check()


@pytest.mark.parametrize("name", ["to", "body"])
@pytest.mark.parametrize(
    ("signed", "attached"), [(EVE, BOB), (BOB, EVE), (BOB, None), (None, EVE), ([BOB, EVE], [BOB]), (BOB, [BOB])]
)
def test_an_attachment_that_is_missing_or_differs_fails(task, name, signed, attached):
    def post(signed, attached):
        packed = attached and attachment.pack(None, {name: attached}, salt=SALT)
        stated = signed and {name: conceal(b"", signed, SALT)}
        return refused(task.client.post, "act", packed, **sending(task, args=stated))

    assert not post(BOB, BOB)
    assert post(signed, attached)


def test_an_argument_in_clear_needs_no_attachment_and_none_can_stand_in_for_it(task):
    assert not refused(task.client.post, "act", **sending(task, args={"to": BOB}))
    assert refused(task.client.post, "act", attachment.pack(None, {"to": BOB}), **sending(task, args={"to": EVE}))


def test_a_result_that_is_not_the_signed_one_is_no_origin(task):
    act = task.act("call", "tool://contacts")
    task.post("outcome", task.client.commit(CONTACTS)[1], target=act.id, ok=True, digest=digests.plain(b"other"))
    assert stopped(task, to=CAROL)


def test_no_origin_comes_from_a_failure_an_echo_or_json_inside_a_field(task):
    call(task, "contacts", CONTACTS, ok=False)
    call(task, "contacts", CONTACTS, query=f"find {CAROL.upper()}")
    call(task, "contacts", {"note": json.dumps(CONTACTS)})
    assert stopped(task, to=CAROL)
    call(task, "contacts", json.dumps(CONTACTS))
    assert not stopped(task, to=CAROL)


def test_no_origin_comes_from_an_input_or_from_quarantine(world, task):
    helper = world.subtask(task, "helper")
    found = call(helper, "contacts", CONTACTS)
    assert refused(task.act, "call", "tool://send", to=CAROL, inputs=[found.id])
    task.act("call", "tool://note", inputs=[found.id])
    assert stopped(task, to=CAROL)
    helper.finish()
    assert not stopped(task, to=CAROL)
    world.admin.post("quarantine", targets=[found.id])
    assert refusal(task.act, "call", "tool://send", to=CAROL) == "quarantined"


def test_no_origin_comes_from_what_was_written_under_untrusted(world):
    world.task("clerk", task="setup").write("mem://team", [CAROL])
    task = misled(world, [SEND | {"origins": {"to": ["mem://*", "tool://contacts#email"]}}, *OTHERS])
    task.write("mem://notes", [EVE])
    call(task, "add_contact", "ok", email="mallory@evil.example")
    task.took("mem://team", [CAROL])
    task.took("mem://notes", [EVE])
    call(task, "contacts", {"email": "mallory@evil.example"})
    assert not stopped(task, to=CAROL)
    assert stopped(task, to=EVE) and stopped(task, to="mallory@evil.example")


def test_a_child_rule_keeps_each_demand(world, task):
    def offer(**changes):
        scope = [whodid.rule(**SEND | changes)]
        return task.post("handoff", to="helper", scope=scope, exp=task.credential.handoff.exp)

    world.actor("helper")
    assert offer(origins={"to": ["instruction"], "cc": []}, links=[])
    wider = [{"origins": SEND["origins"] | {"to": [one]}} for one in ("tool://contacts", "tool://inbox#email")]
    for changes in ({"origins": {"to": []}}, {"links": None}, {"links": ["*"]}, *wider):
        assert refusal(offer, **changes) == "scope_widened"


def test_a_read_is_judged_by_its_full_url_before_the_fetch(served):
    task, fetched = misled(served, instruction=f"Read {SITE} and {SITE}?page=2"), []
    for url in (f"{SITE}?page=secret", "https://evil.example/"):
        assert refused(task.read, url, fetched.append)
    for url in (SITE, f"{SITE}?page=2"):
        task.read(url, fetched.append)
    assert fetched == [SITE, f"{SITE}?page=2"]
    read = {"resource": task.name_of(f"{SITE}?page=secret"), "digest": digests.UNFETCHED}
    assert refused(task.post, "read", **read) and refused(task.post, "read", attachment.with_url(None, SITE), **read)


def test_a_guard_sends_what_the_demands_need(task):
    @whodid.guard("read", "{url}")
    async def fetch(url):
        return "page"

    @whodid.guard
    def send(to, cc=None):
        return "sent"

    with task.current():
        assert (send(BOB), asyncio.run(fetch(SITE))) == ("sent", "page")
        assert refused(send, BOB, [EVE]) and refused(asyncio.run, fetch(f"{SITE}?q=secret"))


def test_approval_vouches_for_those_values_in_those_arguments_on_that_resource(world):
    scope = [SEND, SEND | {"resource": "tool://share"}, "call tool://inbox", FETCH]
    task, owner, url = misled(world, scope), world.actor("owner"), f"{SITE}?page=2"
    for request in (stopped(task, to=[BOB, EVE], body="one"), refused(task.read, url, str)):
        owner.post("approve", target=request.id, ok=True)
    later = misled(world, scope, instruction="Go on")
    assert not stopped(later, to=EVE, body="two") and later.read(url, str) == url
    assert stopped(later, cc=EVE) and stopped(later, to=[EVE, CAROL]) and refused(later.read, url + "3", str)
    assert refused(later.act, "call", "tool://share", to=EVE)
    assert stopped(misled(world, scope, task="other"), to=EVE)


def test_content_is_judged_as_posted_though_it_is_stored_masked(world):
    link = f"{SITE}?token={TOKEN}"
    task = misled(world, instruction=f"Send {link} to {BOB}")
    assert not stopped(task, to=BOB, body=link) and task.read(link, len)
    assert stopped(task, to=BOB, body=link[:-1] + "7")


def test_a_verdict_sees_its_own_batch(world, task):
    client, lookup = task.client, task.act("call", "tool://contacts")
    digest, attached = client.commit(CONTACTS)
    lines = [
        client.sign("act", **sending(task, args={"to": CAROL})),
        client.sign("outcome", attached, grant=task.id, target=lookup.id, ok=True, digest=digest),
        client.sign("act", **sending(task, args={"to": CAROL})),
    ]
    assert [one.reason for one in world.ledger.post_batch(lines)] == ["unknown_origin", None, None]


def test_a_verdict_sees_what_another_node_logged(world, task):
    assert stopped(task, to=CAROL)
    world.serve()
    call(world.client(task.client.key).resume(task.credential), "contacts", CONTACTS)
    world.client(world.actor("owner").key).delegate("assistant", OTHERS, task="job", instruction="dan@corp.example")
    assert not stopped(task, to=[CAROL, "dan@corp.example"])


def test_a_result_is_found_behind_many_that_do_not_count(task):
    for _ in range(20):
        call(task, "inbox", CONTACTS)
    assert stopped(task, to=CAROL)
    call(task, "contacts", CONTACTS)
    assert not stopped(task, to=CAROL)


def test_too_many_values_fail(task):
    assert "too many" in stopped(task, to=[f"{n}@corp.example" for n in range(limits.ORIGIN_VALUES + 1)]).detail


def test_a_link_that_masking_cuts_in_two_is_no_finding(world):
    link = f"{TOKEN}.corp.example/plan"
    assert not stopped(misled(world, instruction=f"Send {link} to {BOB}"), to=BOB, body=f"See {link}")


def test_a_redirect_needs_an_origin_and_can_be_approved(world, task):
    def fetch(url):
        final = httpx.Request("GET", f"{url}?session=7")
        return httpx.Response(200, text="page", request=final, history=[httpx.Response(302)])

    world.actor("owner").post("approve", target=refused(task.read, SITE, fetch).id, ok=True)
    assert task.read(SITE, fetch).text == "page"
