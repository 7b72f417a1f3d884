"""A thread as lines of a briefing's text."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from heyaira.continuity import ids
from heyaira.continuity.briefing.lines import Line
from heyaira.continuity.briefing.order import Briefing, Topic
from heyaira.continuity.briefing.quoting import facts, name, names, quote, quotes
from heyaira.continuity.briefing.said import quotes_by_topic
from heyaira.continuity.briefing.situation import LocalThread, Thread
from heyaira.continuity.briefing.trail import Trail, outcome, tell, verdict
from heyaira.continuity.checkpoints import quotes as label
from heyaira.continuity.checkpoints.activity import has_changes, open_items
from heyaira.continuity.checkpoints.prose import clip_middle
from heyaira.continuity.records import Activity, Changes, GitState, Quote
from heyaira.continuity.steps import Commit
from heyaira.continuity.text import age

_SHOWN_PATHS = 10
_IN_BRIEF, _WHOLE = 200, 6_500  # bytes of one quote
_EDITS_FOR_AN_ITEM = 5
_WHICH = {
    "live": "A live thread of this {}",
    "unfinished": "Unfinished work of this {}",
    "finished": "The latest thread of this {}, which finished what it was asked",
}
# By a quote's label: how its line begins, and its bytes at first.
_LEADS = {
    label.ADDED: ("The user then added", 500),
    label.AFTER_A_STOP: ("It was stopped, and the user said", 500),
    label.TAKEN_UP: ("A later thread took it up, and was told", 300),
    label.DIALOG: ("The user answered", 600),
    label.PLAN: ("The plan that it put to the user", 1_800),
    label.EARLIER_PLAN: ("A plan that it put to the user some requests ago", 400),
    label.LAST_ANSWER: ("Its answer", 1_200),
    label.LAST_WORDS: ("Its last words, which may not have ended the turn", 1_200),
    label.FIRST_ANSWER: ("Before that it had answered", 500),
    label.BEFORE_REQUEST: ("Its answer before that request", 500),
    label.PROPOSED: ("It proposed", 700),
    "unfinished": ("An earlier request, left unfinished", 500),  # in a checkpoint of release 0.1.0
}


def thread_lines(briefing: Briefing, thread: Thread) -> Iterator[Line]:
    checkpoint, now = thread.checkpoint, briefing.choice.now
    said, activity = quotes_by_topic(checkpoint), checkpoint.get("activity")
    trail = thread.trail if isinstance(thread, LocalThread) else Trail()
    is_own = thread.session == briefing.situation.session
    which = {
        "session": "This thread so far" if is_own else "The thread that was asked for",
        "candidate": "Unfinished work elsewhere, which may not be this thread's business",
    }.get(thread.match, _WHICH[thread.state].format(thread.match))
    heading = f"{which} ({about(thread, now)})"
    yield Line(Topic.THREAD, heading, "")
    most = _IN_BRIEF if briefing.hands_over_nothing else _WHOLE
    yield from _requests(said[Topic.REQUEST], heading, briefing.situation.now, most // 2)
    for one in said[Topic.CONTEXT]:
        lead, limit = _LEADS[one["label"]]
        forms = [
            f"- {lead}: {_shortened(one, size)}" for size in (min(limit, most), limit * 2, _WHOLE)
        ]
        forms = forms[:1] if one["label"] == label.EARLIER_PLAN else forms
        yield Line(
            Topic.CONTEXT, heading, forms[0], 0, [(Topic.FULLER_CONTEXT, f) for f in forms[1:]]
        )
    for one in said[Topic.STATE]:
        yield Line(Topic.STATE, heading, f"- Blocker: {_shortened(one, 700)}")
    if activity:
        yield from (Line(topic, heading, f"- {text}") for topic, text in _state(activity, trail))
    if "git" in checkpoint and checkpoint["git"] != briefing.situation.git:
        yield Line(Topic.STATE, heading, git_line(checkpoint["git"]))
    yield from _earlier(briefing, said, activity)
    if thread.state != "finished" or is_own or thread.may_be_at_work:
        yield from _steps(said[Topic.STEPS], trail)


def about(thread: Thread, now: datetime) -> str:
    checkpoint = thread.checkpoint
    author = f" of {name(thread.author)}" if thread.author else ""
    task = f", task {ids.format_id(ids.TASK, thread.task)}" if thread.task else ""
    where = f"on {name(checkpoint['machine'])}, {age(thread.at, now)} ago{task}"
    return f"{name(checkpoint['agent'])}{author} {where}, checkpoint {name(checkpoint['id'])}"


def git_line(git: GitState) -> str:
    parts = [facts(branch=git["branch"], commit=git["commit"]) or "no commit yet"]
    if git["commit"] and git["pushed"] is not None:
        parts.append("pushed" if git["pushed"] else "not pushed")
    paths = names(git["dirty_paths"][:_SHOWN_PATHS], 800, git["dirty_total"])
    return f"- Git: {', '.join(parts)}; uncommitted: {paths or 'nothing'}"


def _requests(requests: Sequence[Quote], heading: str, now: datetime, most: int) -> Iterator[Line]:
    for number, one in enumerate(requests):
        first = "Request" if one["by"] == "user" else "Next step"
        lead, limit = _LEADS.get(one.get("label", ""), (first, 2_000))
        if not number and lead == first:
            lead += f" ({age(datetime.fromisoformat(one['at']), now)} ago)"
        limit = max(limit, 1_000) if one is requests[-1] else limit
        forms = [
            f"- {lead}: {_shortened(one, size)}"
            for size in (min(limit, most), 3_500, 5_000, _WHOLE)
        ]
        fuller = [(Topic.FULLER_REQUEST, form) for form in dict.fromkeys(forms) if form != forms[0]]
        # The user's last word may overrule all that came between.
        yield Line(Topic.REQUEST, heading, forms[0], number and len(requests) - number, fuller)


def _shortened(said: Quote, limit: int) -> str:
    text = clip_middle(said["text"], limit)
    is_cut = len(text) < len(clip_middle(said["text"], 10**6))
    rest = f" (cut; whole in {name(said['sources'][0])})" if is_cut and said["sources"] else ""
    return quote(text, limit * 2 if limit < 500 else limit + 500) + rest


def _state(activity: Activity, trail: Trail) -> Iterator[tuple[Topic, str]]:
    if "stopped" in activity:
        yield Topic.STATE, f"Why it stopped: {quote(activity['stopped'], 300)}"
    still_open = open_items(activity)
    doubts = ["from before that request"] * activity["plan_is_earlier"]
    if (edits := activity["edits_since_plan"]) > _EDITS_FOR_AN_ITEM:
        doubts.append(f"not updated for {edits} edits, so its items may be done")
    which = f"its plan ({'; '.join(doubts)})" if doubts else "its plan"
    for item in still_open:
        status = "In progress" if item["status"] == "in_progress" else "To do"
        yield Topic.PLAN, f"{status} in {which}: {quote(item['text'], 320)}"
        which = "that plan"
    done = [item["text"] for item in activity["plan"] if item["status"] == "completed"]
    if done and (still_open or not activity["plan_is_earlier"]):
        yield Topic.BACKGROUND, f"Marked done in {which}: {quotes(done, 600)}"
    changes = activity["changes"]
    if changes["edited"]:
        edited = names(changes["edited"], 1_600, changes["edited_total"])
        yield Topic.STATE, f"Edited for that request, last first: {edited}"
    elif not activity["unapplied"]:
        yield Topic.STATE, "No edit is recorded for that request."
    if activity["unapplied"]:
        unapplied = names(activity["unapplied"], 400)
        yield Topic.STATE, f"Its last edit failed, was refused or has no result in: {unapplied}"
    if told := _committed(changes["commits"], changes["pushed"], 600):
        yield Topic.STATE, f"For that request it {told}"
    yield from _checks(activity, trail)


def _checks(activity: Activity, trail: Trail) -> Iterator[tuple[Topic, str]]:
    if not (check := activity.get("check")):
        return
    step = trail.checks[0] if trail.checks else None
    ran = quote(step["subject"], 300) if step else quote(check["program"], 120)
    when = ", before that request" if check["is_earlier"] else ""
    parts = [f"Last check{when}: {ran} {outcome(step) if step else verdict(check['passed'])}"]
    if check["failing"]:
        parts.append(f"failing: {names(check['failing'], 700)}")
    parts.append(f"edited since: {names(check['edited_since'], 400) or 'nothing'}")
    yield Topic.CHECK, "; ".join(parts)
    if step and (lines := "\n".join(step.get("lines", ()))):
        yield Topic.CHECK, f"It printed: {quote(lines, 200 if check['passed'] else 1_300)}"
    for other in trail.checks[1:]:
        failing = names(other["check"]["failing"], 200)
        told = f"Before that, {quote(other['subject'], 160)} {outcome(other)}"
        yield Topic.BACKGROUND, f"{told}; failing then: {failing}" if failing else told


def _committed(commits: Sequence[Commit], pushed: bool, limit: int) -> str:
    if not commits:
        return "pushed" if pushed else ""
    each = max(80, limit // len(commits))
    told = [
        f"{name(one['id'][:12]) if one['id'] else ''} {quote(one['subject'], each)}"
        for one in commits
    ]
    return f"committed {', '.join(map(str.strip, told))}" + (" and pushed" if pushed else "")


def _earlier(
    briefing: Briefing, said: dict[Topic, list[Quote]], activity: Activity | None
) -> Iterator[Line]:
    heading = "Earlier in it, oldest first"
    earlier = activity["earlier"] if activity else []
    changes = {one["request"]: one for one in earlier}
    answers = {one["sources"][-1]: one for one in said[Topic.EARLIER_ANSWERS]}
    requests = list(enumerate(said[Topic.EARLIER_REQUESTS]))
    # The list has the first request first, and then the newest.
    first = [pair for pair in requests[:1] if pair[1].get("label") == label.FIRST_REQUEST]
    for need, one in [*first, *reversed(requests[len(first) :])]:
        source = one["sources"][0] if one["sources"] else ""
        came = _came_of(changes[source]) if source in changes else ""
        lead = "Asked" if one["by"] == "user" else "Goal"
        text = f"- {lead}: {_shortened(one, 500 if need < 2 else 330)}{came}"
        answer = f"; answered {quote(answers[source]['text'], 220)}" if source in answers else ""
        fuller = [(Topic.EARLIER_ANSWERS, f"- {lead}: {_shortened(one, 1_300)}{came}{answer}")]
        # The request just before the last matters more than the first.
        yield Line(
            Topic.EARLIER_REQUESTS, heading, text, 0 if need == len(first) else need + 1, fuller
        )
    told = {source for one in said[Topic.REQUEST] for source in one["sources"][:1]}
    for topic, lead in ((Topic.CHOICES, "Chosen"), (Topic.ORDERS, "Said as a rule")):
        for need, one in reversed(list(enumerate(said[topic]))):
            if told.isdisjoint(one["sources"][:1]):
                yield Line(topic, heading, f"- {lead}: {quote(one['text'], 900)}", need)
        told |= {source for one in said[topic] for source in one["sources"][:1]}
    now = activity["changes"]["edited"] if activity else []
    if paths := [
        p for p in dict.fromkeys(p for one in earlier for p in one["edited"]) if p not in now
    ]:
        forms = [f"- Also edited then, last first: {names(paths, size)}" for size in (900, 2_200)]
        yield Line(Topic.BACKGROUND, heading, forms[0], -2, [(Topic.FULLER_CONTEXT, forms[1])])
    if habit := _habit(briefing):
        yield Line(Topic.BACKGROUND, heading, f"- {habit}", -1)


def _came_of(changes: Changes) -> str:
    files = list(dict.fromkeys(path.rpartition("/")[2] for path in changes["edited"]))
    edited = f"edited {names(files, 110)}" if files else ""
    told = filter(None, (edited, _committed(changes["commits"][-2:], changes["pushed"], 160)))
    return f" → {'; '.join(told)}"


def _habit(briefing: Briefing) -> str:
    """Whether this user has the agent commit and push, by their threads' finished turns."""
    assert briefing.choice.thread
    turns = [
        changes
        for one in (briefing.choice.thread, *briefing.choice.other_threads)
        if one.author in (None, briefing.choice.thread.author) and "activity" in one.checkpoint
        for changes in one.checkpoint["activity"]["earlier"]
        + [one.checkpoint["activity"]["changes"]] * (one.state == "finished")
    ]
    turns = [turn for turn in turns if has_changes(turn)]
    committed, pushed = sum(bool(t["commits"]) for t in turns), sum(t["pushed"] for t in turns)
    if not turns:
        return ""
    if not (committed or pushed):
        return f"The agent made no commit for any of {len(turns)} finished requests with edits."
    return (
        f"Of {len(turns)} finished requests with changes, the agent itself committed in "
        f"{committed} and pushed in {pushed}."
    )


def _steps(reports: Sequence[Quote], trail: Trail) -> Iterator[Line]:
    heading = "Its last steps, oldest first"
    for number, group in enumerate(trail.steps):
        # The last check's lines stand above.
        options = {"with_lines": not (trail.checks and group[-1]["id"] == trail.checks[0]["id"])}
        brief, full = (f"- {tell(group, limit, **options)}" for limit in (140, 450))
        yield Line(Topic.STEPS, heading, brief, -number, [(Topic.FULLER_STEPS, full)])
    for need, one in reversed(list(enumerate(() if trail.steps else reports))):
        yield Line(Topic.STEPS, heading, f"- said {_shortened(one, 900)}", need)
