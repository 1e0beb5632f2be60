"""What a phylogeny says: its statistics, and the tree collapsed by phenotype."""
