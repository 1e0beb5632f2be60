"""The part of a `Run` that people write: its label, notes and tags."""

import operator
from typing import Any

from phylolex.evo import PhylolexError
from phylolex.graphstore import labels
from phylolex.graphstore.record import Record


class Annotatable(Record):
    """These are read and written in the study at once, so they may be newer than the record."""

    @property
    def label(self) -> str | None:
        return labels.read_label(self.folder)

    @label.setter
    def label(self, label: str | None) -> None:
        labels.write_label(self.folder, label)

    def notes(self) -> list[dict[str, Any]]:
        """Each with its `taxon` or None, its `text`, and whether that taxon is `pruned` by now."""
        return self._remarks("notes")

    def tags(self) -> list[dict[str, Any]]:
        """As `notes`."""
        return self._remarks("tags")

    def note(self, text: str, taxon: int | None = None, *, remove: bool = False) -> None:
        """Put a note on the run or on one of its taxa, or take off the one with this text."""
        self._change("notes", text, taxon, remove)

    def tag(self, text: str, taxon: int | None = None, *, remove: bool = False) -> None:
        """As `note`, for a short name."""
        self._change("tags", text, taxon, remove)

    def no_such_taxon(self, taxon: int | None) -> PhylolexError:
        raise NotImplementedError

    def _remarks(self, listing: labels.Listing) -> list[dict[str, Any]]:
        remarks = labels.read_notes(self.folder)[listing]
        gone = self._unrecorded({remark["taxon"] for remark in remarks} - {None})
        return [remark | {"pruned": remark["taxon"] in gone} for remark in remarks]

    def _change(self, listing: labels.Listing, text: str, taxon: int | None, remove: bool) -> None:
        try:
            taxon = None if taxon is None else operator.index(taxon)  # numpy's integers too
        except TypeError:
            raise PhylolexError(f"a taxon's id is an integer, not {taxon!r}") from None
        if not remove and taxon is not None and self._unrecorded({taxon}):
            raise self.no_such_taxon(taxon)
        (labels.remove_remark if remove else labels.add_remark)(self.folder, listing, text, taxon)

    def _unrecorded(self, taxa: set[int]) -> set[int]:
        if not taxa:
            return taxa
        ids = self.read_latest(lambda run: run.table("taxa", ["id"]))["id"].to_numpy()
        places = ((taxon, ids.searchsorted(taxon)) for taxon in taxa)
        return {taxon for taxon, at in places if at == len(ids) or int(ids[at]) != taxon}
