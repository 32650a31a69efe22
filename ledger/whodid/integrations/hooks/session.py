"""What is remembered of one conversation between its events. It is saved after each."""

from msgspec import Struct

from whodid.integrations.hooks.steps import Verdict


class Grant(Struct, omit_defaults=True):
    credential: str
    agent: str
    parent: str | None
    ended: bool = False
    """Somebody else ended it. Its agent stays bound to it, or a new handoff would undo a revocation."""


class Agent(Struct, omit_defaults=True):
    name: str
    """Its actor. Each has its own, since an actor has one context in a task."""
    kind: str | None = None
    grant: str | None = None
    spawn: str | None = None
    """The call that started it, or is thought to have."""
    stopped: bool = False
    result: str | None = None


class Spawn(Struct, omit_defaults=True):
    """A call that starts a sub-agent."""

    parent: str
    kind: str | None
    prompt: str | None
    child: str | None = None
    stated: bool = False
    """The client has named the child."""
    launched: bool = False
    """The call has returned, so the parent goes on while the child works."""
    rivals: set[str] = set()
    """The agents whose calls could as well have started this child."""


class Call(Struct, omit_defaults=True):
    """A call whose end has not been reported."""

    agent: str
    grant: str
    act: str | None = None
    requests: list[str] = []
    """Those that the person was asked about."""
    files: dict[str, bytes] = {}


class Session(Struct, omit_defaults=True):
    id: str
    scope: str | None
    active: float = 0
    agents: dict[str, Agent] = {}
    grants: dict[str, Grant] = {}
    """Those not yet returned."""
    spawns: dict[str, Spawn] = {}
    calls: dict[str, Call] = {}
    expects_notice: bool = False
    """This turn started a sub-agent, whose result may wake the root after it has stopped."""
    own_prompts: list[str] = []
    """Digests of recent prompts that an agent gave to a tool, such as a timer, which may submit them later."""
    verdicts: dict[str, Verdict] = {}
    """A recent step's key → its verdict."""
    unannounced: list[str] = []
    """Recent calls whose end was reported first."""

    def forget_content(self) -> None:
        """For a session that has ended. The ledger has all of this, and an erasure could not reach it here."""
        for agent in self.agents.values():
            agent.result = None
        for spawn in self.spawns.values():
            spawn.prompt = None
        for call in self.calls.values():
            call.files = {}
        self.verdicts = {key: Verdict(one.decision) for key, one in self.verdicts.items()}
