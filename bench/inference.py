"""Start-up, and running an encoder."""

import howsure
from bench.measuring import DATA, best_of, plain, ratio

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def start_up(folder):
    ours, peer = best_of(7, plain("howsure", "--help"), plain("lm_eval", "--help"))
    yield ratio("`--help`", ours, "lm_eval", peer, 1)


def sst2(folder):
    """Both have the model loaded. howsure also reads the file, journals, and makes the interval."""
    from transformers import pipeline

    classifier = pipeline("text-classification", MODEL)
    path = DATA / "glue/SST-2/dev.tsv"
    sentences = [line.split("\t")[0] for line in path.read_text().splitlines()[1:]]
    model = howsure.hf(classifier.model, classifier.tokenizer)
    ours, peer = best_of(
        2,
        lambda: howsure.run("glue/sst2", model=model, data=path, out=folder),
        lambda: classifier(sentences),
    )
    yield ratio("SST-2, 872 sentences, DistilBERT", ours, "default pipeline", peer, 3.2)
