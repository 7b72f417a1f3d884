from tests.support import finishing

TOKEN = "ghp_" + "Zq7" * 12
PASSWORD = "correct" + "horse9"
COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"


def test_a_credential_in_any_field_is_in_no_table_result_or_log(project, client, server):
    text = f"use {TOKEN} here"
    remote = f"https://deploy:{PASSWORD}@github.com/example/here.git"

    def write(tool, *fields, **fixed):
        result = client.call(tool, **fixed | dict.fromkeys(fields, text), request_id=tool + text)
        assert result["redacted"]
        assert "replaced" in result["warnings"][-1]
        return result

    results = [
        write("memory_add", "title", "body", "source", "rationale", type="note", repository=remote),
        write("task_create", "title", "description", "next_step", repository=remote),
        write(
            *("task_update", "title", "description", "completed_work", "next_step", "blockers"),
            task_id="T-1",
            expected_version=1,
        ),
        started := write(
            *("work_start", "harness", "session_ref", "branch", "model", "next_step"),
            task_id="T-1",
            expected_version=2,
            repository=remote,
        ),
        write(
            *("work_finish", "completed_work", "next_step", "blockers", "branch", "test_summary"),
            **finishing(started),
            changed_paths=[text],
        ),
        client.call("context_expand", query=text, budget=300),
    ]
    assert started["task"]["repository"] == "github.com/example/here"
    everything = f"{results} {project.stored()} {server.log.read_text()}".lower()
    assert TOKEN[4:20].lower() not in everything
    assert PASSWORD not in everything


def test_hashes_and_code_pass_untouched(client):
    body = f"{COMMIT} 123e4567-e89b-12d3-a456-426614174000 token = os.environ['API_TOKEN']"
    result = client.call("memory_add", type="note", title="t", body=body, source="test")
    assert "redacted" not in result
    assert client.call("memory_get", memory_id=result["id"])["entry"]["body"] == body
