"""Automatic fitting on tables as users have them."""


def test_titanic_is_learned_without_its_ids_and_free_text(command, data):
    summary = command.json("fit", data / "tables/titanic.csv", "--target", "Survived", "-o", "model.nk")
    used = {column["name"] for column in summary["columns"] if column["role"] in ("number", "category")}
    assert used == {"Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"}
    assert summary["estimate"]["accuracy"] > 0.78
    assert summary["warnings"] == []


def test_a_rare_class_is_scored_beside_the_majority(command, data):
    arguments = "fit", data / "tables/bank-additional.csv", "--target", "y", "--drop", "duration", "-o", "model.nk"
    summary = command.json(*arguments)
    estimate = summary["estimate"]
    recalls = {score["class"]: score["recall"] for score in estimate["classes"]}
    assert 0.88 < summary["baseline"]["accuracy"] < 0.9
    assert recalls["yes"] < 0.4 < 0.95 < recalls["no"]
    assert 0.5 < estimate["balanced_accuracy"] < 0.7 < estimate["auc"]
    printed = command(*arguments).stdout.lower()
    assert all(word in printed for word in ("recall", "balanced", "auc"))


def test_duplicate_wines_do_not_flatter_the_estimate(command, data):
    summary = command.json("fit", data / "tables/winequality-red.csv", "--target", "quality", "-o", "model.nk")
    assert 0.52 < summary["estimate"]["accuracy"] < 0.65
    assert summary["exact_matches"]
