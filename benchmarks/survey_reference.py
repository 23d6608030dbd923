"""Renews tests/means/survey_reference.json with R's survey package.

Run `python -m benchmarks.survey_reference` from the top folder; it needs Rscript with survey.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.means.surveys import CELLS, SHARES, SIZE, survey

SCRIPT = """
suppressMessages(library(survey))
d <- read.csv("d.csv", stringsAsFactors = TRUE)
d$brier <- (d$y - d$score)^2
cells <- read.csv("cells.csv"); names(cells)[3] <- "Freq"
margins <- list(MARGINS)
say <- function(name, x) cat(name, sprintf("%.12g", c(rbind(coef(x), SE(x)))), "\\n", sep = "\\t")
raked <- function(design) rake(design, list(~gender, ~region, ~band), margins,
                               control = list(maxit = 500, epsilon = 1e-12))
replicated <- function(prefix, ...) svrepdesign(data = d, weights = ~w, combined.weights = TRUE,
                                                repweights = paste0("^", prefix, "[0-9]+"), ...)
designs <- list(
  plain = svydesign(~1, weights = ~1, data = d),
  weighted = svydesign(~1, weights = ~w, data = d),
  clustered = svydesign(~psu, strata = ~stratum, weights = ~w, data = d),
  finite = svydesign(~psu, strata = ~stratum, weights = ~w, fpc = ~psus, data = d),
  jk = replicated("jk", type = "JK1", scale = 59 / 60),
  brr = replicated("brr", type = "BRR"),
  fay = replicated("fay", type = "Fay", rho = 0.3),
  boot = replicated("boot", type = "bootstrap"),
  sdr = replicated("sdr", type = "successive-difference", mse = TRUE))
for (name in names(designs)) {
  design <- designs[[name]]; r <- raked(design)
  say(paste(name, "mean"), svymean(~y, design))
  say(paste(name, "brier"), svymean(~brier, design))
  say(paste(name, "total"), svytotal(~age, design))
  say(paste(name, "raked"), svymean(~y, r))
  # The weights follow the family's size, which rake()'s standard error does not allow for.
  goals <- colSums(model.matrix(~gender + region + band, d) * weights(r, "sampling"))
  same <- calibrate(design, ~gender + region + band, goals, calfun = "raking", epsilon = 1e-12,
                    compress = FALSE)
  say(paste(name, "calibrated"), svymean(~y + family, same))
  say(paste(name, "shares"), svymean(~ethnicity, r))
  say(paste(name, "totals"), svyby(~y, ~married, r, svytotal))
  say(paste(name, "cells"), svymean(~y, postStratify(design, ~gender + band, cells)))
}
r <- raked(designs$jk)
groups <- svyby(~y, ~married, r, svymean, covmat = TRUE)
say("groups", groups)
say("difference", svycontrast(groups, c(-1, 1)))
say("ratio", svycontrast(groups, quote(yes / no)))
d$wage <- d$age * 100 + d$w + seq_len(nrow(d)) %% 97
design <- svydesign(~1, weights = ~w, data = d)
say("quantiles", svyquantile(~wage, raked(design), c(0.25, 0.5)))
totals <- c(SIZE, 0.48 * SIZE, 42 * SIZE)
say("mean of age", svymean(~y, calibrate(design, ~gender + age, totals, calfun = "raking",
                                         epsilon = 1e-12)))
plain <- svydesign(~1, weights = rep(SIZE / nrow(d), nrow(d)), data = d)
say("bounded", svymean(~y, calibrate(plain, ~gender + age, totals, calfun = "raking",
                                     bounds = c(0.6, 1.5), epsilon = 1e-12, maxit = 500)))
"""


def main() -> None:
    margins = ", ".join(
        f"data.frame({name} = c({str(list(shares))[1:-1]}), "
        f"Freq = SIZE * c({str(list(shares.values()))[1:-1]}))"
        for name, shares in SHARES.items()
    )
    script = SCRIPT.replace("MARGINS", margins).replace("SIZE", str(SIZE))
    with tempfile.TemporaryDirectory() as folder:
        survey().to_csv(f"{folder}/d.csv", index=False)
        CELLS.to_csv(f"{folder}/cells.csv", index=False)
        Path(folder, "script.R").write_text(script)
        printed = subprocess.check_output(["Rscript", "script.R"], cwd=folder, text=True)
    rows = (line.strip().split("\t") for line in printed.splitlines())
    lines = [f"{json.dumps(name)}: [{', '.join(figures)}]" for name, *figures in rows]
    Path("tests/means/survey_reference.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
