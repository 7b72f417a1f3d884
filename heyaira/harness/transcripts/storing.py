"""Putting what a transcript holds into the journal."""

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.validation import validate_local
from heyaira.harness.adapters.turns import Record
from heyaira.harness.transcripts.earlier_copies import Copies, under_stored_ids
from heyaira.harness.transcripts.reading import Transcript
from heyaira.journal.place import Journal
from heyaira.journal.storage import Outcome
from heyaira.journal.writing import write

# Records in one transaction: few enough that a prompt never waits long behind an import.
_AT_ONCE = 500


def store_transcript(
    journal: Journal, transcript: Transcript, copies: Copies, *, imported: bool = False
) -> list[tuple[Record, Outcome]]:
    """What became of each record, but for those that the journal cannot take."""
    records = list(under_stored_ids(journal, transcript.records, transcript.former_ids, copies))
    results: list[tuple[Record, Outcome]] = []
    for start in range(0, len(records), _AT_ONCE):
        some = records[start : start + _AT_ONCE]
        try:
            written = write(journal, some, imported=imported)
        except HeyAiraError:
            some = list(filter(_is_valid, some))
            written = write(journal, some, imported=imported)
        results += [(record, one["result"]) for record, one in zip(some, written, strict=True)]
    return results


def _is_valid(record: Record) -> bool:
    try:
        validate_local(record)
    except HeyAiraError:
        return False
    return True
