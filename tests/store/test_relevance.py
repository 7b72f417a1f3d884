from tests.support import new_task, remember


def test_a_decision_with_a_chance_word_in_common_does_not_pass_newer_ones(client):
    def decide(title, body):
        return remember(client, title, body, "decision")

    related = decide("Verify the webhook signature", "A webhook signature is checked first.")
    by_chance = decide("Use tabs", "Editors differ on much, and the handler of keys is one such.")
    newer = [decide(f"Colour {n} is fixed", "It suits the logo.") for n in range(3)]
    new_task(client, "Verify the webhook signature in the handler")
    shown = [entry["id"] for entry in client.call("context_probe")["memory"]]
    assert shown == [related, *reversed(newer), by_chance]
