"""Hugging Face and timm models, by hub name or folder. Only this module imports torch."""

import functools
import importlib.util
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.errors import InputError, missing_extra
from jaxsel.formats.tables.files import read_json
from jaxsel.zoo.outputs import Output

_HEADS = {"text": "ForSequenceClassification", "image": "ForImageClassification"}


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise missing_extra("Running hub models", "hub")


class HubModel:
    """A model whose config is read at once, and whose weights are loaded only when needed."""

    def __init__(
        self, name: str, kind: str, classes: Sequence[str], trust_remote_code: bool
    ) -> None:
        from huggingface_hub import hf_hub_download

        is_local = Path(name).is_dir()
        file = Path(name, "config.json") if is_local else Path(hf_hub_download(name, "config.json"))
        self._name, self._kind, self._config = name, kind, read_json(file)
        self._timm_name = f"{'local-dir' if is_local else 'hf-hub'}:{name}"
        self._trust = {"trust_remote_code": trust_remote_code}
        if "auto_map" in self._config and not trust_remote_code:
            raise InputError("it comes with code of its own. --trust-remote-code would run that.")

        own = [label.lower() for label in self._config.get("id2label", {}).values()]
        is_zero_shot = _has_entailment(own) and not _has_entailment(classes)
        self._hypotheses = list(classes) if is_zero_shot else []
        # A local model's version is the times of its files. A hub model's is its commit, after
        # which its folder is named.
        files = sorted(filter(Path.is_file, file.parent.iterdir())) if is_local else []
        version = [(f.name, f.stat().st_mtime_ns) for f in files] or file.parent.name
        self.identity = repr((name, version, self._hypotheses))

    @property
    def _is_timm(self) -> bool:
        return "pretrained_cfg" in self._config

    def classifier(self) -> Callable[[Any], Output]:
        heads = self._config.get("architectures") or []
        has_head = any(_HEADS[self._kind] in head for head in heads)
        # Without this check, transformers would give the model a random head.
        if not (self._kind == "image" if self._is_timm else has_head):
            raise InputError(f"it is no {self._kind} classifier.")
        if self._is_timm:
            return self._timm_classifier()
        if self._hypotheses:
            return functools.partial(self._zero_shot, self._pipeline("zero-shot-classification"))
        return functools.partial(self._classify, self._pipeline(f"{self._kind}-classification"))

    def embedder(self) -> Callable[[Any], np.ndarray]:
        """Returns a function that gives the last layer, averaged over the tokens or pixels."""
        if self._is_timm:
            return self._timm(num_classes=0)[1]
        if self._kind == "image":
            pipeline = self._pipeline("image-feature-extraction")
            return lambda images: np.array([np.ravel(f) for f in pipeline(images, pool=True)])
        pipeline = self._pipeline("feature-extraction")

        def embed(texts: list[str]) -> np.ndarray:
            features = pipeline(_with_tokens(pipeline, texts), truncation=True)
            return np.array([np.mean(of_tokens, axis=0) for (of_tokens,) in features])

        return embed

    def _pipeline(self, task: str) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        pipeline = transformers.pipeline(task, model=self._name, **self._trust)  # type: ignore[call-overload]
        if self._kind == "text" and (most := _most_tokens(pipeline.model)):
            # Texts are cut to the tokenizer's limit, which many tokenizers leave unset.
            pipeline.tokenizer.model_max_length = min(pipeline.tokenizer.model_max_length, most)
        return pipeline

    def _classify(self, pipeline: Any, batch: Any) -> Output:
        """A pipeline sorts by score and gives only names, so it is given numbers for names."""
        config = pipeline.model.config
        names, size = config.id2label, config.num_labels
        options = {"batch_size": len(batch)}
        if self._kind == "text":
            batch = _with_tokens(pipeline, batch)
            options = {"batch_size": _texts_at_once(pipeline, batch), "truncation": True}
        config.id2label = {number: str(number) for number in names}
        try:
            ranked = pipeline(batch, top_k=size, **options)
        finally:
            config.id2label = names
        scores = [{int(entry["label"]): entry["score"] for entry in row} for row in ranked]
        columns = range(size)
        return Output.of([names[c] for c in columns], [[row[c] for c in columns] for row in scores])

    def _zero_shot(self, pipeline: Any, texts: list[str]) -> Output:
        texts = [text or " " for text in texts]  # This pipeline refuses an empty text.
        ranked = pipeline(texts, self._hypotheses, batch_size=_texts_at_once(pipeline, texts))
        scores = [dict(zip(row["labels"], row["scores"], strict=True)) for row in ranked]
        return Output.of(self._hypotheses, [[row[c] for c in self._hypotheses] for row in scores])

    def _timm_classifier(self) -> Callable[[Any], Output]:
        from scipy.special import softmax

        model, forward = self._timm()
        from timm.data import ImageNetInfo, infer_imagenet_subset

        names = model.pretrained_cfg.get("label_names")
        if not names and (subset := infer_imagenet_subset(model)):
            names = ImageNetInfo(subset).label_descriptions()
        names = names or [f"LABEL_{number}" for number in range(model.num_classes)]
        return lambda images: Output.of(names, softmax(forward(images), axis=1))

    def _timm(self, **options: Any) -> tuple[Any, Callable[[Any], np.ndarray]]:
        if not importlib.util.find_spec("timm"):
            raise missing_extra("A timm model", "hub")
        import timm
        import torch

        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        model = timm.create_model(self._timm_name, pretrained=True, **options).eval().to(device)
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

        @torch.inference_mode()
        def forward(images: Any) -> np.ndarray:
            return model(torch.stack([*map(prepare, images)]).to(device)).cpu().numpy()

        return model, forward


def _most_tokens(model: Any) -> int | None:
    """Returns how many tokens the model has positions for, or None if it has no limit."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    if positions is None or positions < 1:  # XLNet says -1.
        return None
    # RoBERTa and its kin number the positions from just after the padding index.
    for name, module in model.named_modules():
        padding_index = getattr(module, "padding_idx", None)
        if name.endswith("position_embeddings") and padding_index is not None:
            return positions - padding_index - 1
    return positions


def _texts_at_once(pipeline: Any, texts: Sequence[str]) -> int:
    """Returns 1 unless the texts can be padded to one length without changing the answers.

    A decoder such as GPT-2 classifies by its last token, which it finds by its config's pad token.
    Padding on the left would shift its positions.
    """
    tokenizer, config = pipeline.tokenizer, pipeline.model.config.get_text_config()
    pad = tokenizer.pad_token_id
    is_shared = pad is not None and pad == getattr(config, "pad_token_id", None)
    return len(texts) if is_shared and tokenizer.padding_side == "right" else 1


def _with_tokens(pipeline: Any, texts: Sequence[str]) -> list[str]:
    """Replaces empty texts by a space if the tokenizer, like GPT-2's, would give them no token."""
    empty = "" if pipeline.tokenizer("")["input_ids"] else " "
    return [text or empty for text in texts]


def _has_entailment(classes: Sequence[str]) -> bool:
    return any(name.lower().startswith("entail") for name in classes)
