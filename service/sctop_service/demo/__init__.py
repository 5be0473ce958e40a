"""A registry with something in it: a pancreas basis, a curated second version and a scored query."""

from pathlib import Path

ATLAS = Path(__file__).parent / "data" / "baron_donors_1_to_3.h5ad"
QUERY = Path(__file__).parent / "data" / "baron_donor_4.h5ad"
