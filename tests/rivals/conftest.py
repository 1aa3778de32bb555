from tests.core.conftest import cache_root, either_form, seeded_on_one_thread, train

__all__ = ["cache_root", "either_form", "seeded_on_one_thread", "train"]
