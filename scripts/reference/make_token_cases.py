"""Awkward texts with the ids that a checkpoint's own tokenizer gives them, and ids with their text.

    python make_token_cases.py MODEL OUT_FILE [ANNOTATIONS...]

Annotation files add their instructions. scripts/check-tokenizer.js compares our tokenizer with the result.
"""

import json
import random
import sys
from pathlib import Path

from transformers import AutoTokenizer

PIECES = ["Click", " the", "DON'T", "it's", "I'LL", "ſ", "'ſ", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u0085",
          "\ufeff", "\u3000", "\u2028", "\x1c", "12", "３", "½", "é", "e\u0301", "保存", "ファイル", "🙂", "👩‍💻", "…",
          "\"", "(x,y)", "$&", "\\", "<", "|>", "{width}", "__proto__", "constructor"]


def write_cases(model: str, out: Path, annotations: list[Path]) -> None:
    tokenizer = AutoTokenizer.from_pretrained(model)
    rng = random.Random(11)
    texts = ["".join(rng.choices(PIECES, k=rng.randint(1, 8))) for _ in range(300)]
    texts += ["\n" + row["instruction"] for path in annotations for row in json.loads(path.read_text())]
    noise = [rng.choices(range(len(tokenizer) + 40), k=6) for _ in range(100)]
    noise += [tokenizer.encode(piece * 2) for piece in PIECES]
    cases = [{"encode": text, "ids": tokenizer.encode(text)} for text in texts]
    cases += [{"decode": tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False),
               "ids": ids} for ids in noise]
    out.write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")


if __name__ == "__main__":
    write_cases(sys.argv[1], Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
