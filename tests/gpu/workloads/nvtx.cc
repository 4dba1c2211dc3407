/* Pushes ranges in every way, through NVIDIA's own header-only NVTX. */
#include <cstdint>
#include <nvtx3/nvToolsExt.h>

extern "C" int cuLaunchKernel(const char *name, uint64_t duration, uint32_t stream);
extern "C" int cuCtxSynchronize();

int main()
{
    nvtxEventAttributes_t event = {};
    event.version = NVTX_VERSION;
    event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;

    nvtxRangePushA("text");
    cuLaunchKernel("kernel", 1, 0);
    nvtxRangePushW(L"wide \u00e9\u4e16");
    cuLaunchKernel("kernel", 2, 0);
    nvtxRangePop();

    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = "attributes";
    nvtxRangePushEx(&event);
    cuLaunchKernel("kernel", 3, 0);

    nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringW(domain, L"registered");
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangePop();
    nvtxMarkA("ignored");
    cuLaunchKernel("kernel", 4, 0);
    nvtxDomainRangePop(domain);
    cuLaunchKernel("kernel", 5, 0);

    nvtxRangePop();
    nvtxRangePop();
    cuLaunchKernel("kernel", 6, 0);
    return cuCtxSynchronize();
}
