"""What the book's text says of its trained examples. Each check runs in its notebook's kernel, after the last cell.

They are here and not in the notebooks, where they would stop a reader who changes a number.
"""

FINDINGS = {
    "nbs/cycle/00_tour.ipynb": """
assert set(train_set.codes) <= set(names.index)
assert [set(codes) for codes in decode(clean)] == [set(codes) for codes in record]
assert test_set.batch([6]).length.tolist() == [1]

found = [np.isin(np.concatenate(decode(vectors)), all_codes).mean() for vectors in readings(NOISE_LEVEL).values()]
assert found[1] > 0.6 and max(found[0], found[2]) < 0.3, found
assert distances.argmin() == PATIENT
assert roc_auc_score(has, rho) > 0.85
assert scores["Untrained encoder"] < scores["Trained encoder"] <= scores["One column for each code"]
""",
    "nbs/cycle/01_transformation.ipynb": "assert all(line.get_ydata()[-1] < 6 for line in ax.lines[:3])",
    "nbs/cycle/02_diffusion.ipynb": "assert max(own[10], cycled[10]) < 0.9 * other[10]",
    "nbs/cycle/03_spelling.ipynb": "assert torch.equal(head(z).sigmoid().round(), u)",
    "nbs/cycle/04_navigation.ipynb": "assert ((head(z) > 0) == u).float().mean() > 0.95",
    "nbs/cycle/05_training.ipynb": """
losses = np.array(history)
assert (losses[-20:].mean(0) < losses[:20].mean(0)).all()
assert losses[:, :2].max(1).min() > 0.05
assert losses[:, 2:].mean() > 24 * losses[:, :2].mean()
assert (torch.cdist(draws.mean(dim=0), z).argmin(dim=1) == torch.arange(100)).float().mean() > 0.9
""",
    "nbs/cycle/06_appendix.ipynb": """
assert (history.tail(20).mean() < history.head(20).mean()).drop("gate_1").all()
""",
    "nbs/codi/00_tour.ipynb": """
pd.testing.assert_frame_equal(decode(clean), row.reset_index(drop=True))
assert torch.cdist(clean.numbers, by_colour).argmin() == true_colour
assert by_point.max() > 10 * by_point.min()
assert (near < far).all()
assert positive["categories"][1][0, true_colour] > 5 * negative["categories"][1][0, true_colour]
assert well_placed(decode(path[0])).mean() < 0.02 and well_placed(decode(path[-1])).mean() > 0.85
assert well_placed(shuffled).mean() < 0.15 and well_placed(synthetic).mean() > 0.85

in_real, in_synthetic, in_noised = shares.loc["A"]
assert in_synthetic < in_real - 0.07 and abs(in_noised - in_real) < 0.04
""",
    "nbs/codi/02_contrastive.ipynb": """
assert related["categories_triplet"][0] == 1
assert related["categories_triplet"].tail(50).mean() < 0.9
assert abs(unrelated["categories_triplet"].tail(50).mean() - 1) < 0.02
""",
    "nbs/codi/03_sampling.ipynb": """
assert agree.float().mean() > 0.9
assert shares[1] > shares[0] + 0.08 and abs(shares[2] - shares[0]) < 0.04
""",
}
