import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
WEB = ["pydantic>=2.7", "starlette>=1.0", "uvicorn>=0.30"]
EXTRAS = {
    "app": [*WEB, "scikit-image>=0.22"],
    "serve": WEB,
    "demo": ["scikit-image>=0.22"],
    "quantization": ["bitsandbytes>=0.51"],
    "train": ["datasets>=5.2", "peft>=0.22"],
    "tables": ["openpyxl>=3.1", "pyarrow>=15"],
    "captions": ["pycocoevalcap>=1.2"],
    "dev": [
        "hypothesis>=6.100",
        "mypy>=2.5",
        "openai>=3",
        "playwright>=1.50",
        "pytest>=8",
        "pytest-xdist>=3.6",
        "ruff>=0.17",
        "tensorboardX>=2.6",
        "trl>=1.21",
    ],
}

setup(
    name="hierarq_hf",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "hierarq_hf/__init__.py").read_text())[0],
    description="Ask questions about video of any length: HierarQ for Hugging Face Transformers.",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    packages=find_packages(include=["hierarq_hf*"]),
    py_modules=["hierarq_cli", "hierarq_lmms_eval"],
    package_data={
        "hierarq_hf": ["py.typed"],
        "hierarq_hf.data": ["*.toml"],
        "hierarq_hf.app": ["static/*"],
    },
    python_requires=">=3.11",
    install_requires=[
        "accelerate>=1.16",
        "av>=18.1.1",
        "filelock>=3.12",
        "matplotlib>=3.9",
        "num2words>=0.5.13",  # The default VLM's processor needs it.
        "numpy>=2.0",
        "onnxruntime>=1.20",
        "pillow>=10.1",
        "psutil>=5.9",
        "silero-vad>=6.3",
        "textblob>=0.19",
        "torch>=2.11",
        "torchvision>=0.26",
        "tqdm>=4.66",
        "transformers>=5.27,<6",
    ],
    extras_require={**EXTRAS, "all": sorted({x for names in EXTRAS.values() for x in names})},
    entry_points={
        "console_scripts": ["hierarq = hierarq_cli:main"],
        "lmms_eval.models": ["hierarq = hierarq_lmms_eval:manifest"],
    },
)
