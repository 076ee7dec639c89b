"""Where `setup` finds the public data. An empty address leaves that part out."""

from typing import Annotated

from pydantic import BaseModel, Field

Address = Annotated[str, Field(pattern=r"^(https?://[^\s/]+\S*)?$")]

_GND = "https://data.dnb.de/opendata/authorities-gnd-{}_lds.ttl.gz"
_GITHUB = "https://raw.githubusercontent.com"
_CONCORDANCES = (
    "gnd_ddc_crisscross ddc_bk_1000 ddc_bk_chem ddc_bk_pol ddc_rvk_100 ddc_rvk_1000 "
    "ddc_rvk_biblinf ddc_rvk_ethik ddc_rvk_math ddc_rvk_medizin ddc_rvk_philo_psych ddc_rvk_recht"
)


class Addresses(BaseModel):
    setup_subjects: Address = _GND.format("sachbegriff")
    setup_places: Address = _GND.format("geografikum")
    setup_bk: Address = f"{_GITHUB}/gbv/jskos-data/HEAD/bk/bk-concepts.ndjson"
    setup_rvk: Address = "https://rvk.uni-regensburg.de/downloads/rvko_xml.zip"
    setup_concordances: tuple[Address, ...] = tuple(
        f"{_GITHUB}/gbv/cocoda-mappings/HEAD/csv/{name}.csv" for name in _CONCORDANCES.split()
    )
    setup_records: Address = (
        "https://github.com/sciknoworg/tib-sid/archive/9e6f2eacf452726e64c261de86b2b65058de8568.zip"
    )
