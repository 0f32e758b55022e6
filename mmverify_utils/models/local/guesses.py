"""Speculative decoding with no second model: a reply often repeats its prompt, a sibling or itself.

A guess is run beside the latest token, and is kept only as far as it equals the tokens that are then drawn. So it
changes how many steps a reply takes, and not the reply.
"""

from collections.abc import Sequence

MATCHES = (8, 4, 2)  # lengths of the contexts that are looked up


class Guesser:
    def __init__(self) -> None:
        self.after: dict[tuple[int, ...], int] = {}  # the token that last followed each context

    def note(self, tokens: Sequence[int], start: int) -> None:
        """Learn from the tokens from `start` on."""
        for at in range(start, len(tokens)):
            for length in MATCHES:
                if length <= at:
                    self.after[tuple(tokens[at - length : at])] = tokens[at]

    def guess(self, tokens: Sequence[int], most: int) -> list[int]:
        """What may follow. A longer match is more likely to go on, so it earns a longer guess."""
        context, guess = tuple(tokens[-max(MATCHES) :]), list[int]()
        most = min(most, len(self._match(context)) - 1)
        while len(guess) < most and (match := self._match((*context, *guess))):
            guess.append(self.after[match])
        return guess

    def _match(self, context: tuple[int, ...]) -> tuple[int, ...]:
        return next((context[-length:] for length in MATCHES if context[-length:] in self.after), ())
