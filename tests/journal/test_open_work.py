from heyaira.continuity.limits import RECENT_UNFINISHED
from heyaira.journal.access import use
from heyaira.journal.place import Journal
from heyaira.journal.recovery.open_work import unfinished_sessions
from heyaira.journal.writing import write
from tests.journal.support import say, step


def test_of_threads_with_no_checkpoint_only_the_unanswered_are_looked_into(tmp_path):
    journal = Journal(tmp_path)
    say(journal, "Add retries.", "asked")
    for session in ["went-on", *map(str, range(RECENT_UNFINISHED))]:
        say(journal, "What is jitter?", session)
        say(journal, "A random delay.", session, "assistant")
    write(journal, [step("make test", "went-on")])
    assert sorted(use(journal, unfinished_sessions)) == ["asked", "went-on"]
