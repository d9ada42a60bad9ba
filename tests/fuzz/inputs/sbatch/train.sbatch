#SBATCH --nodes=2-4 --ntasks=7 -c 3 --gres=gpu:h100:2,scratch:2G --mem-per-cpu=1G
#SBATCH -t 1-12:30 -d afterok:1:2_3,singleton -w n[1-2] --comment="a b"
