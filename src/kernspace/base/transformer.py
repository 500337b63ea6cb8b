"""What all transformers share."""

from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin


class Transformer(TransformerMixin):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class FeatureExtractor(ClassNamePrefixFeaturesOutMixin, Transformer):
    """A transformer whose output columns are new features, by default one for each component."""

    @property
    def _n_features_out(self) -> int:
        return self.n_components_
