from tests.core.conftest import cache_root, either_form, seeded, train

__all__ = ["cache_root", "either_form", "seeded", "train"]
