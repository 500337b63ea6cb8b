from sklearn.utils.estimator_checks import parametrize_with_checks

from kernspace import KernelPCA, StreamingKernelPCA


@parametrize_with_checks([KernelPCA(), StreamingKernelPCA()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
