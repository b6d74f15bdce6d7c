# Writes r_reference.json: generated data and what R makes of them.
# Run from this folder with MASS and jsonlite installed: Rscript make_reference.R
library(MASS)
set.seed(1)
sizes <- c(a = 14, b = 37, c = 22, d = 9)
g <- factor(rep(names(sizes), sizes))
x <- do.call(rbind, lapply(seq_along(sizes), function(i) {
  mvrnorm(sizes[i], c(i, i %% 2, i^2 / 5), (0.5 + i / 3) * (diag(3) + 0.15 * i))
}))
data <- data.frame(g, u = round(x[, 1], 3), v = round(x[, 2], 3), w = round(x[, 3], 3),
                   f = sample(c("p", "q", "r"), length(g), replace = TRUE))
priors <- c(0.1, 0.2, 0.3, 0.4)
new <- data.frame(u = c(-4, 2, 9), v = c(0, 1, -1), w = c(1, 0, 3), f = c("r", "p", "q"))

rule <- function(fitter) list(
  posterior = predict(fitter(g ~ u + v + w, data, prior = priors))$posterior,
  loo = fitter(g ~ u + v + w, data, prior = priors, CV = TRUE)$posterior
)
bs <- splines::bs
formulas <- c("g ~ bs(u, df = 5) + v", "g ~ poly(u, 3) + scale(v)", "g ~ u * f + w", "g ~ f/u + exp(v/4)",
              "g ~ (. - w)^2", "g ~ ifelse(u > 2, v, 0) + abs(w) + I((u > 1) + (v > 1))")
model <- manova(cbind(u, v, w) ~ g, data)
reference <- list(
  made_with = paste(R.version.string, "and MASS", packageVersion("MASS")),
  data = data, priors = priors, new = new, pooled = rule(lda), separate = rule(qda),
  formulas = sapply(formulas, simplify = FALSE, function(text) {
    suppressWarnings(predict(lda(as.formula(text), data, prior = priors), new)$posterior)
  }),
  poly = unclass(poly(data$u, 3))[, 1:3],
  scaling = lda(g ~ u + v + w, data)$scaling,
  manova = t(sapply(c("Wilks", "Pillai", "Hotelling-Lawley", "Roy"), USE.NAMES = FALSE, function(test) {
    unname(summary(model, test = test)$stats[1, 2:6])
  })),
  one_way = sapply(summary.aov(model), function(table) table[1, "F value"], USE.NAMES = FALSE),
  remove_u = anova(lm(u ~ v + w, data), lm(u ~ v + w + g, data))[2, "F"],
  enter_f = summary(manova(cbind(f == "q", f == "r") * 1 ~ u + g, data), test = "Wilks")$stats[2, c(3, 6)],
  wilson_2_of_11 = suppressWarnings(prop.test(2, 11, correct = FALSE)$conf.int[1:2])
)
writeLines(jsonlite::toJSON(reference, digits = NA, dataframe = "columns", auto_unbox = TRUE), "r_reference.json")
