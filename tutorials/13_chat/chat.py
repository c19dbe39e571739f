"""Answers each line of its input. Usage: chat.py MODULE TOKENIZER"""

import sys

import numpy as np
from tokenizers import Tokenizer

import tenon

LONGEST_ANSWER = 200

module = tenon.load(sys.argv[1])
tokenizer = Tokenizer.from_file(sys.argv[2]).compile()
end = tokenizer.token_to_id("<|im_end|>")

# The state holds the keys and values of all that has been said, so each run gets only what is new.
state = module.new_state()


def next_token(ids: list[int]) -> int:
    mask = np.ones((1, state.length + len(ids)), np.int64)
    outputs = module.run({"input_ids": np.array([ids]), "attention_mask": mask}, state=state)
    return int(outputs["logits"][0, -1].argmax())  # sample here instead, for more varied answers


before = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
for line in sys.stdin:
    turn = (
        f"{before}<|im_end|>\n<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"
    )
    token, answer, shown = next_token(tokenizer.encode(turn).ids), [], 0
    while token != end and len(answer) < LONGEST_ANSWER:
        answer.append(token)
        text = tokenizer.decode(answer).rstrip("\ufffd")  # a character may span tokens
        print(text[shown:], end="", flush=True)
        token, shown = next_token([token]), len(text)
    print()
    before = ""
