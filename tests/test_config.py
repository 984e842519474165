import pytest
from hypothesis import given
from hypothesis import strategies as st

from garlic_gpu import Config, ConfigError
from garlic_gpu.config import load_config


def test_a_saved_configuration_loads_again_and_options_win_over_it(tmp_path):
    config = Config(preset="paper", seeds={"min_hits": 4})
    (path := tmp_path / "mine.toml").write_text(config.to_toml())
    assert load_config(None, path) == config
    assert load_config("best", path, min_score=0.9) == Config(min_score=0.9, seeds={"min_hits": 4})


def test_a_file_from_windows_reads_as_a_clean_one(tmp_path):
    (path := tmp_path / "réglages 1.toml").write_bytes("\ufeff# coupé\r\n\r\n[growth]\r\niterations = 3\r\n".encode())
    assert load_config(None, path) == Config(growth={"iterations": 3})


def test_changing_one_setting_of_a_group_keeps_that_groups_other_defaults():
    assert (
        load_config(None, {"electron_veto": {"growth": {"iterations": 2}}}).electron_veto.growth.distance_cells == 1.9
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[seeds]\nmin_hit = 3", "seeds: unknown setting 'min_hit'; did you mean 'min_hits'"),
        ("[seed]\nmin_hits = 3", "did you mean 'seeds'"),
        ("min_score = 50", "min_score: .*less than or equal to 1"),
        ("min_score = nan", "min_score"),
        ("min_score = 0,5", "not TOML.*line 1"),
        ("format_version = 2", "format_version"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ConfigError, match=f"mine.toml.*{message}"):
        load_config(None, path)


def test_the_display_escapes_what_it_shows():
    assert "preset = &quot;best&quot;" in Config()._repr_html_()


names = st.sampled_from([*Config.model_fields, "growth", "iterations", "min_hits", "x"])
values = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=4), lambda v: st.dictionaries(names, v)
)


@given(st.dictionaries(names, values))
def test_any_settings_give_a_configuration_or_our_error(settings):
    try:
        config = load_config(None, settings)
    except ConfigError as error:
        assert any(name in str(error) for name in settings)
    else:
        assert load_config(None, config.model_dump()) == config
