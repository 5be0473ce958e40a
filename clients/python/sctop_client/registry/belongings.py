"""What a user has in a registry: datasets, results, jobs and tokens."""

from itertools import islice

from sctop_client.answers import DatasetInfo, JobInfo, ResultInfo, Storage, TokenInfo
from sctop_client.payloads import READ_OPTIONS, given
from sctop_client.references import item_path
from sctop_client.registry.link import Link
from sctop_client.uploads import upload
from sctop_core.checks.options import checking_all_options, stated
from sctop_core.results.outputs import Destination
from sctop_core.shapes import Data, Inspection, Location, ScoreSummary


@checking_all_options
class Belongings(Link):
    def upload(
        self,
        data: Data,
        *,
        layer: str | None = None,
        genome: str | None = None,
        orientation: str | None = None,
        annotations: Data = None,
    ) -> DatasetInfo:
        """Stores a dataset, unless the registry has it from you already. A broken upload goes on where it stopped."""
        return upload(self._api, data, **stated(locals(), (*READ_OPTIONS, "annotations")))

    def inspect(
        self,
        data: Data,
        *,
        layer: str | None = None,
        genome: str | None = None,
        orientation: str | None = None,
        annotations: Data = None,
    ) -> Inspection:
        """What a file holds, as the server reads it."""
        [files], [options] = self._inputs([stated(locals(), ("data", "annotations", *READ_OPTIONS))])
        path = item_path("datasets", files["dataset"]) + "/inspection"
        return self._api.run(path, given({**options, "annotations": files["annotations"]}))

    def datasets(self, *, limit: int | None = None) -> list[DatasetInfo]:
        """Yours, newest first, and for a curator those that others have shared."""
        return [*islice(self._api.pages("/datasets"), limit)]

    def dataset(self, dataset_id: str) -> DatasetInfo:
        """One dataset, by its id."""
        return self._api.get(item_path("datasets", dataset_id))

    def share_dataset(self, dataset_id: str, shared: bool = True) -> DatasetInfo:
        """Lets every curator use all of its cells and columns, though not download it."""
        return self._api.send("PATCH", item_path("datasets", dataset_id), {"shared": shared})

    def delete_dataset(self, dataset_id: str) -> None:
        """Deletes a dataset that no version was built from."""
        self._api.send("DELETE", item_path("datasets", dataset_id), repeatable=False)

    def discard_uploads(self) -> None:
        """Removes what has arrived of uploads that broke off."""
        self._api.send("DELETE", "/uploads")

    def results(self, *, limit: int | None = None) -> list[ResultInfo]:
        """The results of your scoring jobs that the registry still holds, newest first."""
        return [*islice(self._api.pages("/scores"), limit)]

    def save_result(self, result_id: str, output: Location) -> ScoreSummary:
        """Like `score_to_file`, for a scoring that has ended."""
        return self._api.save_scores(self.job(result_id), Destination.choose(output))

    def delete_result(self, result_id: str) -> None:
        """Deletes a scoring and its scores."""
        self._api.send("DELETE", item_path("scores", result_id), repeatable=False)

    def storage(self) -> Storage:
        """Your `quota` in bytes, how much of it is `used`, and by what."""
        return self._api.get("/me/storage")

    def jobs(self, *, state: str | None = None, everyone: bool = False, limit: int | None = None) -> list[JobInfo]:
        """Your jobs, newest first. `everyone` lists all users' for an admin."""
        return [*islice(self._api.pages("/jobs", state=state, everyone=everyone), limit)]

    def job(self, job_id: str) -> JobInfo:
        """One job, with its progress or its result."""
        return self._api.get(item_path("jobs", job_id))

    def cancel(self, job_id: str) -> JobInfo:
        """Stops a job that has not ended."""
        return self._api.send("POST", item_path("jobs", job_id) + "/cancel")

    def tokens(self) -> list[TokenInfo]:
        """Your tokens, without their secrets."""
        return [*self._api.pages("/tokens")]

    def create_token(self, name: str, *, days: float | None = None, user: str | None = None) -> TokenInfo:
        """Makes a token that lasts `days`, or for ever. An admin can make one for another `user`."""
        return self._api.send("POST", "/tokens", {"name": name, "days": days, "user": user}, repeatable=False)

    def revoke_token(self, token_id: str) -> None:
        """Ends a token at once."""
        self._api.send("DELETE", item_path("tokens", token_id))
