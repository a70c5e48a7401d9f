"""Has Inspect write the logs in inspect/. Run it in this folder, with inspect-ai 0.3.298."""

from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import write_eval_log
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, match, mean, scorer

SPY = [ChatMessageSystem(content="Be brief."), ChatMessageUser(content="Which agent is Bond?")]
SAMPLES = [
    Sample(id="sum", input="What is 2 + 2?", target="4"),
    Sample(id="spy", input=SPY, target="007"),
    Sample(id="city", input="Name the capital of France.", target="Paris"),
]
# Each model's answers in the first epoch, and then in the second. None raises an error.
ANSWERS = {
    "small": ["4", "", "Lyon\n", "5", "", "Lyon\n"],
    "large": ["4", "007", " It is\nParis", "4", "007", "Paris"],
    "flaky": ["4", None, "Paris"],
}


@scorer(metrics=[mean()])
def judge():
    async def score(state, target):
        text = state.output.completion
        return Score(value="C" if text == target.text else "P" if target.text in text else "N")

    return score


@scorer(metrics={"stars": [mean()], "words": [mean()]})
def style():
    async def score(state, target):
        words = len(state.output.completion.split())
        return Score(value={"stars": 5 - words, "words": words})

    return score


def write(folder, name, scorers, log_format="eval", epochs=1):
    answers = iter(ANSWERS[name])

    def answer(*request):
        if (text := next(answers)) is None:
            raise RuntimeError("The model is down.")
        output = ModelOutput.from_content(name, text)
        output.usage = ModelUsage()  # Otherwise Inspect downloads a tokenizer.
        return output

    (log,) = eval(
        Task(SAMPLES, scorer=scorers, name="quiz", epochs=epochs),
        model=get_model(f"mockllm/{name}", custom_outputs=answer),
        log_dir=f"inspect/{folder}",
        log_format=log_format,
        max_samples=1,
        fail_on_error=False,
        display="none",
    )
    # These hold the paths of whoever runs this.
    log.eval.revision, log.eval.model_args = None, {}
    for sample in log.samples:
        sample.events, sample.attachments = [], {}
        if sample.error:
            sample.error.traceback = sample.error.traceback_ansi = ""
    Path(log.location).unlink()
    write_eval_log(log)


write("plain", "small", [match()])
write("plain", "large", [match()], log_format="json")
write("errors", "flaky", [match()])
for model in ("small", "large"):
    write("scorers", model, [match(), judge(), style()])
    write("epochs", model, [match()], epochs=2)
