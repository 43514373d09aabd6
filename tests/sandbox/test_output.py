from itertools import combinations_with_replacement

from subsched_dagster.sandbox.output import Blanking


def test_secrets_are_blanked_wherever_the_output_is_cut():
    output = "a sécret-1\n\n..sécret-1other-secret-2 sécr".encode()
    for first, second in combinations_with_replacement(range(len(output)), 2):
        passed = []
        blanking = Blanking(["sécret-1", "other-secret-2"], passed.append)
        for chunk in (output[:first], output[first:second], output[second:]):
            blanking.feed(chunk)
        assert b"".join(passed).startswith(b"a [credential]\n\n")  # a whole line does not wait
        blanking.flush()
        assert b"".join(passed).decode() == "a [credential]\n\n..[credential][credential] sécr"
