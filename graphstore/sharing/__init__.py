"""Records on their way between studies: packs, merging, checking and deleting."""
