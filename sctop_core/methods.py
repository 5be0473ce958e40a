"""What sets the methods apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    name: str
    pools_profiles: bool = False  # a column is the z of the mean profile, not the mean of the cells' z
    unit_length: bool = False  # z is scaled to length 1 over all genes
    weighs_genes: bool = False

    @property
    def corrects_queries(self) -> bool:
        """Whether depth and unequal gene lists are allowed for. The `sctop` methods must agree with that package."""
        return not self.pools_profiles

    @property
    def calibrated(self) -> bool:
        """Whether calls have a confidence and can be novel, which takes the spread of single cells about a column."""
        return not self.pools_profiles


METHODS = {
    method.name: method
    for method in (
        Method("mean"),
        Method("weighted", weighs_genes=True),
        Method("sctop2", pools_profiles=True, unit_length=True),
        Method("sctop1", pools_profiles=True),
    )
}
