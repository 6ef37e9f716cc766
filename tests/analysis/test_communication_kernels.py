"""Which kernels the ledger counts as communication."""

import pytest

from support.analysis import report
from support.stepping import MS
from support.traces import Trace

COMMUNICATION = [
    "_Z44ncclSymkDevKernel_AllReduce_AGxLL_R_sum_bf1621ncclSymkDevWorkArgs4K",
    "ncclSymDevKernel_AllGather_LL",
    "_Z9my_kernel11ncclDevComm",
    "_ZN12_GLOBAL__N_126multimem_all_reduce_kernelIN3c108BFloat16ELi16EEEvPT_mPPjmm",
    "_ZN12_GLOBAL__N_126multimem_all_gather_kernelILi16EEEvPcS1_mPPjmm",
    "_ZN12_GLOBAL__N_131multimem_one_shot_reduce_kernelIfLi16EEEvPT_",
    "_ZN12_GLOBAL__N_126one_shot_all_reduce_kernelIfLi16ELi8EEEvPPT_",
    "_ZN12_GLOBAL__N_134two_shot_all_reduce_kernel_inplaceIfLi16ELi8EEEvPPT_",
    "_ZN4c10d16symmetric_memory14barrier_kernelEPPjiiim",
    "_ZN4c10d14nccl_extension14lsa_put_kernelEPPvimPKvm",
    "_ZN4c10d17nvshmem_extension9allToAllVEPvS1_Plmi",
    "_ZN4vllm26cross_device_reduce_2stageIfLi8EEEvPNS_8RankDataE",
    "_ZN10flashinfer23trtllm_allreduce_fusion39allreduce_fusion_kernel_oneshot_lamportIfEEvv",
    "userbuffers_fp16_sum_inplace_gpu_mc_rs",
]
COMPUTE = [
    "triton_poi_fused_add_one_shot_all_reduce_0",
    "triton_red_fused_multimem_all_reduce__sum_1",
    "_ZN2at6native13reduce_kernelILi512ELi1EEEvv",
    "_Z14barrier_kernelv",
    "asyncclear",
]


@pytest.mark.parametrize("name", COMMUNICATION + COMPUTE)
def test_a_kernel_that_waits_for_peers_is_communication(tmp_path, name):
    with Trace(tmp_path).process() as process:
        gemm, other = process.kernel("gemm"), process.kernel(name)
        for _ in range(12):
            process.launch(gemm, 10 * MS)
            process.launch(other, 5 * MS)
            process.step_mark("optimizer", process.now_ns - 1000, 1000)
    expected_ns = 5 * MS if name in COMMUNICATION else 0
    assert report(tmp_path)["steps"]["communication_ns"] == pytest.approx(expected_ns, rel=0.01)
