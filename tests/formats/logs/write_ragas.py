"""Has Ragas write the tables in ragas/.

Run it in this folder, with ragas 0.4.3, langchain-community 0.3.31 and rapidfuzz.
"""

from ragas import EvaluationDataset, evaluate
from ragas.metrics import ExactMatch, NonLLMStringSimilarity

CAPITALS = {"France": "Paris", "Peru": "Lima", "Kenya": "Nairobi"}
ANSWERS = {"small": {"Kenya": "Mombasa", "France": "Paris", "Peru": "Lime"}, "large": CAPITALS}

for model, answers in ANSWERS.items():
    samples = [
        {
            "user_input": f"Name the capital of {country}.",
            "retrieved_contexts": [f"{country} in the {model} atlas"],
            "response": answer,
            "reference": CAPITALS[country],
        }
        for country, answer in answers.items()
    ]
    result = evaluate(
        EvaluationDataset.from_list(samples), [ExactMatch(), NonLLMStringSimilarity()]
    )
    result.to_pandas().to_csv(f"ragas/{model}.csv")
