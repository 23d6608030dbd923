"""Two real studies, from a folder that holds their tables.

    python benchmarks/means_reference.py FOLDER

poland_job_vacancies.csv.gz stacks `admin` and `jvs` of the R package nonprobsvy, with the columns
sample, region, sector, nace, size, survey_weight and single_shift.
nhanes_nhis_mortality.csv.gz stacks NHANES III and NHIS adults aged 50 to 71, with the columns
survey, survey_weight, died_9y and those in MORTALITY_FEATURES.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression

import shiftwidgets as sw

MORTALITY_FEATURES = [
    "age",
    "sex",
    "race_ethnicity",
    "education",
    "smoking",
    "self_rated_health",
    "bmi",
]
NONPROBSVY = {"imputation": 0.7038587, "chen_li_wu": 0.7033378}


def vacancies(data: pd.DataFrame) -> pd.DataFrame:
    table = sw.estimate_mean(
        data[data["sample"] == "admin"],
        data[data["sample"] == "jvs"],
        outcome="single_shift",
        features=["region", "sector", "nace", "size"],
        method=list(NONPROBSVY),
        target_weights="survey_weight",
        outcome_learner=LinearRegression(),
    ).table()
    return table[["method", "estimate", "se"]].assign(nonprobsvy=table.method.map(NONPROBSVY))


def mortality(data: pd.DataFrame) -> pd.DataFrame:
    """Errors in percentage points, by subgroup."""
    bands = pd.cut(data.age, [49, 54, 59, 64, 71], labels=["50-54", "55-59", "60-64", "65-71"])
    data = data.assign(age_band=bands)

    def errors(**options: object) -> pd.DataFrame:
        result = sw.estimate_mean(
            data[data.survey != "NHIS"],
            data[data.survey == "NHIS"],
            outcome="died_9y",
            features=MORTALITY_FEATURES,
            by=["sex", "age_band", "race_ethnicity"],
            target_weights="survey_weight",
            progress=False,
            **options,
        )
        return result.errors().drop(columns="target").set_index("group")

    forest = errors(method=["imputation", "mcboost"], outcome_learner=RandomForestClassifier(500))
    table = errors(method=["naive", "ipsw", "ipsw_subgroup", "mcboost"])
    table = 100 * table.assign(forest=forest.imputation, forest_mcboost=forest.mcboost)
    table.loc["mean absolute error"] = table.drop(columns="observed").abs().mean()
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(
        vacancies(pd.read_csv(folder / "poland_job_vacancies.csv.gz"))
        .round(7)
        .to_string(index=False)
    )
    print(mortality(pd.read_csv(folder / "nhanes_nhis_mortality.csv.gz")).round(2).to_string())


if __name__ == "__main__":
    main()
